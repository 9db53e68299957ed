#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "common/job/config.hpp"
#include "common/json/fields.hpp"
#include "common/json/json_text.hpp"

namespace kernelpad {

// config_from_json(), for a caller that wants to know which value was at fault. It borrows the document.
class ConfigReader {
public:
    explicit ConfigReader(const json::value& document) : m_document(document) {}

    [[nodiscard]] Config read();
    // The value that read() was looking at when it threw. Empty if the fault lies with the whole.
    [[nodiscard]] const JsonPath& position() const { return m_position; }

    [[nodiscard]] static std::span<const std::string_view> known_keys();

private:
    // Moves the position to a key, and gives the key back.
    std::string_view at(std::string_view key);

    std::vector<SourceFile> read_files(const std::optional<Fields>& files);
    std::vector<Define> read_defines(const std::optional<Fields>& defines);
    std::vector<Case> read_cases(const Fields& fields, std::string_view key, bool multi_gpu);
    std::chrono::seconds read_timeout(const Fields& fields, std::string_view key);
    ProfileOptions read_profile_options(const Fields& fields);

    const json::value& m_document;
    JsonPath m_position;
};

}  // namespace kernelpad
