#include "common/job/config_file.hpp"

#include <algorithm>
#include <ranges>

#include <fmt/core.h>

#include "common/base/limits.hpp"
#include "common/base/text_file.hpp"
#include "common/text/spelling.hpp"
#include "common/text/utf8.hpp"

namespace kernelpad {
namespace {

constexpr std::size_t k_max_config_warnings = 20;

struct MistypedKey {
    std::string key;
    std::string warning;
};

std::vector<MistypedKey> mistyped_keys(const json::value& config) {
    std::vector<MistypedKey> mistyped;
    if (!config.is_object()) {
        return mistyped;
    }
    const std::vector<std::string_view> known = config_keys();
    for (const json::key_value_pair& member : config.get_object()) {
        const std::string_view key = member.key();
        const std::string hint = std::ranges::count(known, key) == 0 ? did_you_mean(key, known) : "";
        if (!hint.empty() && mistyped.size() < k_max_config_warnings) {
            mistyped.push_back(
                {std::string(key), fmt::format("the unknown key '{}' is ignored; {}", printable_line(key), hint)});
        }
    }
    return mistyped;
}

}  // namespace

std::vector<std::string> config_warnings(const json::value& config) {
    std::vector<std::string> warnings;
    for (MistypedKey& mistyped : mistyped_keys(config)) {
        warnings.push_back(std::move(mistyped.warning));
    }
    return warnings;
}

ConfigFile::ConfigFile(const fs::path& path)
    : m_name(path.string()),
      m_document(parse_located_json(read_text_file(path, k_max_config_bytes), m_name, m_lines)) {}

std::vector<std::string> ConfigFile::warnings() const {
    std::vector<std::string> warnings;
    for (const MistypedKey& mistyped : mistyped_keys(m_document)) {
        warnings.push_back(fmt::format("{}: {}", place_of({mistyped.key}), mistyped.warning));
    }
    for (const JsonLines::DuplicateKey& repeated : m_lines.duplicate_keys() | std::views::take(k_max_config_warnings)) {
        warnings.push_back(fmt::format("{}:{}: '{}' is given again, so its value at {}:{} is ignored", m_name,
                                       repeated.line, printable_line(repeated.key, 100), m_name,
                                       repeated.earlier_line));
    }
    return warnings;
}

Config ConfigFile::read(std::optional<Mode> mode) const {
    json::value document = m_document;
    if (mode && document.is_object()) {
        document.get_object()["mode"] = name_of(*mode);
    }
    JsonPath fault;
    try {
        return config_from_json(document, &fault);
    } catch (const Error& error) {
        throw error.within(place_of(fault));
    }
}

std::string ConfigFile::place_of(const JsonPath& path) const {
    return path.empty() ? m_name : fmt::format("{}:{}", m_name, m_lines.line_of(path));
}

}  // namespace kernelpad
