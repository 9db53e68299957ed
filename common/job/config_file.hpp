#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/files.hpp"
#include "common/job/config.hpp"
#include "common/json/located_json.hpp"

namespace kernelpad {

// A config may have unknown keys. This returns a warning for each that looks like a typo of a known one, up to 20.
[[nodiscard]] std::vector<std::string> config_warnings(const json::value& config);

// Reads a config that someone wrote or edited. Its errors name the file and the line.
class ConfigFile {
public:
    // Throws bad input if the file is not JSON.
    explicit ConfigFile(const fs::path& path);

    // Returns the warnings of config_warnings(), and one for each duplicate key.
    [[nodiscard]] std::vector<std::string> warnings() const;
    // `mode`, if given, replaces the mode in the file.
    [[nodiscard]] Config read(std::optional<Mode> mode) const;

private:
    [[nodiscard]] std::string place_of(const JsonPath& path) const;

    std::string m_name;
    JsonLines m_lines;
    json::value m_document;
};

}  // namespace kernelpad
