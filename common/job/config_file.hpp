#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/files.hpp"
#include "common/job/config.hpp"
#include "common/json/located_json.hpp"

namespace kernelpad {

// A config may have unknown keys. This has a sentence for each that looks like a slip for a known one, up to 20.
[[nodiscard]] std::vector<std::string> config_warnings(const json::value& config);

// A config that someone wrote or edited, whose faults are told by file and line.
class ConfigFile {
public:
    // Throws bad input if the file is not JSON.
    explicit ConfigFile(const fs::path& path);

    // Those of config_warnings(), and repeated keys.
    [[nodiscard]] std::vector<std::string> warnings() const;
    // `mode` takes the place of the file's.
    [[nodiscard]] Config read(std::optional<Mode> mode) const;

private:
    [[nodiscard]] std::string place_of(const JsonPath& path) const;

    std::string m_name;
    JsonLines m_lines;
    json::value m_document;
};

}  // namespace kernelpad
