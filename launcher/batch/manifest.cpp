#include "launcher/batch/manifest.hpp"

#include <algorithm>
#include <array>
#include <set>

#include <fmt/core.h>

#include "common/base/limits.hpp"
#include "common/base/text_file.hpp"
#include "common/job/cases.hpp"
#include "common/json/located_json.hpp"
#include "common/text/spelling.hpp"
#include "common/text/text.hpp"
#include "launcher/task/kernelbench.hpp"

namespace kernelpad {
namespace {

constexpr std::uint64_t k_max_manifest_bytes = 256 * k_mib;
constexpr std::array<std::string_view, 4> k_manifest_keys{"task", "submission", "label", "sizes"};
constexpr const char* k_manifest_example = R"(a line looks like {"task": "my-task", "submission": "kernel.py"})";

struct ManifestRow {
    std::size_t line = 0;
    json::value value;
};

std::vector<ManifestRow> rows_of_list(std::string_view text, const std::string& name) {
    JsonLines lines;
    json::value list = parse_located_json(text, name, lines);
    std::vector<ManifestRow> rows;
    for (json::value& item : list.as_array()) {
        rows.push_back({lines.line_of({std::to_string(rows.size())}), std::move(item)});
    }
    return rows;
}

std::vector<ManifestRow> rows_of_lines(std::string_view text, const std::string& name) {
    std::vector<ManifestRow> rows;
    // Every line stays in its place, so that the parser's errors have the right numbers.
    std::string cleaned;
    std::size_t number = 0;
    for (const std::string_view line : split_lines(text)) {
        ++number;
        const std::string bare = replace_all(line, "\uFEFF", "");
        const std::string_view row = trim(bare);
        if (row == "{") {
            throw bad_input(fmt::format("{}:{}: a candidate must be on one line", name, number),
                            "`jq -c .` joins the lines of each");
        }
        if (!row.empty() && !row.starts_with('#') && !row.starts_with("//")) {
            rows.push_back({.line = number});
            cleaned += row.ends_with(',') ? line.substr(0, line.rfind(',')) : line;
        }
        cleaned += '\n';
    }
    json::array values = parse_json_rows(cleaned, name);
    if (values.size() != rows.size()) {
        throw bad_input(fmt::format("{} has a line with nothing but a comma", name));
    }
    for (std::size_t index = 0; index < rows.size(); ++index) {
        rows[index].value = std::move(values[index]);
    }
    return rows;
}

std::string read_path(const json::object& row, std::string_view key) {
    const json::value* value = row.if_contains(key);
    if (value == nullptr) {
        for (const json::key_value_pair& other : row) {
            if (closest_word(other.key(), k_manifest_keys) == key) {
                throw bad_input(fmt::format("{} is missing", key),
                                fmt::format("{} should be '{}'", quote_input(other.key()), key));
            }
        }
        throw bad_input(fmt::format("{} is missing", key), k_manifest_example);
    }
    if (!value->is_string() || trim(value->get_string()).empty() || contains(value->get_string(), {"\0", 1})) {
        throw bad_input(fmt::format("{} must be a path in quotes", key), k_manifest_example);
    }
    return std::string(value->get_string());
}

std::vector<std::string> read_entry_sizes(const json::value& sizes) {
    if (!sizes.is_object()) {
        throw bad_input("sizes must be an object", R"(write it like "sizes": {"batch_size": 4})");
    }
    std::vector<std::string> all;
    for (const auto& [name, value] : sizes.get_object()) {
        const Define size = parse_size(fmt::format("{}={}", std::string_view(name), python_str(value)));
        all.push_back(fmt::format("{}={}", size.name, *size.value));
    }
    return all;
}

ManifestEntry read_entry(const json::value& value) {
    if (!value.is_object()) {
        throw bad_input("a candidate must be a JSON object", k_manifest_example);
    }
    const json::object& row = value.get_object();
    ManifestEntry entry{.task = read_path(row, "task"), .submission = read_path(row, "submission")};
    if (const json::value* label = row.if_contains("label")) {
        if (label->is_structured()) {
            throw bad_input("label must be text or a number");
        }
        entry.label = *label;
    }
    if (const json::value* sizes = row.if_contains("sizes"); sizes != nullptr && !sizes->is_null()) {
        entry.sizes = read_entry_sizes(*sizes);
    }
    return entry;
}

}  // namespace

Manifest read_manifest(const fs::path& file) {
    const std::string name = file.string();
    const std::string text = read_text_file(file, k_max_manifest_bytes);
    Manifest manifest{.folder = file.parent_path()};
    std::set<std::string> seen_keys(k_manifest_keys.begin(), k_manifest_keys.end());
    for (const ManifestRow& row : (trim(text).starts_with('[') ? rows_of_list : rows_of_lines)(text, name)) {
        const std::string location = fmt::format("{}:{}", name, row.line);
        try {
            manifest.entries.push_back(read_entry(row.value));
        } catch (const Error& error) {
            throw error.within(location);
        }
        manifest.entries.back().location = location;
        // Other keys are the user's own notes, unless they look like a typo.
        for (const json::key_value_pair& member : row.value.get_object()) {
            const std::string hint =
                seen_keys.emplace(member.key()).second ? did_you_mean(member.key(), k_manifest_keys) : "";
            if (!hint.empty()) {
                manifest.warnings.push_back(
                    fmt::format("{}: the key {} is ignored; {}", location, quote_input(member.key()), hint));
            }
        }
    }
    if (manifest.entries.empty()) {
        throw bad_input(fmt::format("{} lists no candidates", name), k_manifest_example);
    }
    return manifest;
}

}  // namespace kernelpad
