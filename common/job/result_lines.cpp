#include "common/job/result_lines.hpp"

#include <map>
#include <set>

#include <fmt/core.h>

#include "common/text/text.hpp"

namespace kernelpad {

void ResultLines::set(std::string_view key, std::string_view value) {
    m_members[key] = value;
}

std::optional<std::string_view> ResultLines::find(std::string_view key) const {
    const json::value* value = m_members.if_contains(key);
    return value == nullptr ? std::nullopt : std::optional<std::string_view>(value->get_string());
}

std::optional<double> ResultLines::number(std::string_view key) const {
    std::string_view text = trim(find(key).value_or(""));
    if (text.starts_with('+')) {
        text.remove_prefix(1);
    }
    return parse_number<double>(text);
}

std::vector<CaseResult> case_results(const ResultLines& lines, StageKind kind) {
    const std::string prefix = fmt::format("{}.", row_of(kind).case_prefix);
    std::set<std::size_t> indices;
    for (const json::key_value_pair& line : lines.members()) {
        const std::string_view key = line.key();
        if (key.starts_with(prefix)) {
            const std::string_view rest = key.substr(prefix.size());
            indices.insert(parse_number<std::size_t>(rest.substr(0, rest.find('.'))).value_or(k_max_cases));
        }
    }
    indices.erase(indices.lower_bound(k_max_cases), indices.end());

    std::vector<CaseResult> cases;
    for (const std::size_t index : indices) {
        const auto key = [&](std::string_view name) { return fmt::format("{}{}.{}", prefix, index, name); };
        const auto text = [&](std::string_view name) { return std::string(lines.find(key(name)).value_or("")); };
        CaseResult one{
            .index = index,
            .spec = text("spec"),
            .status = text("status"),
            .message = replace_all(text(lines.find(key("error")) ? "error" : "message"), "\\n", "\n"),
            .runs = lines.number(key("runs")),
            .mean = lines.number(key("mean")),
            .median = lines.number(key("median")),
            .std_dev = lines.number(key("std")),
            .std_error = lines.number(key("err")),
            .best = lines.number(key("best")),
            .worst = lines.number(key("worst")),
        };
        if (!one.spec.empty() || !one.status.empty() || one.mean) {
            cases.push_back(std::move(one));
        }
    }
    return cases;
}

std::vector<std::optional<std::size_t>> match_cases(std::span<const CaseResult> reported, std::span<const Case> given) {
    // A task may list a case twice, so each position is handed out once.
    std::map<std::string, std::set<std::size_t>> unclaimed;
    for (std::size_t position = 0; position < given.size(); ++position) {
        unclaimed[case_key(case_line(given[position]))].insert(position);
    }
    std::vector<std::optional<std::size_t>> positions;
    for (const CaseResult& one : reported) {
        std::optional<std::size_t>& position = positions.emplace_back();
        if (const auto same = unclaimed.find(case_key(one.spec)); same == unclaimed.end()) {
            if (reported.size() == given.size() && one.index < given.size()) {
                position = one.index;
            }
        } else if (!same->second.empty()) {
            position = same->second.extract(same->second.begin()).value();
        }
    }
    return positions;
}

}  // namespace kernelpad
