#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "common/json/json.hpp"

// JSON as a file that someone edits: what parse_json's value no longer knows. The text has been through decode_text.
namespace kernelpad {

// The keys and indices that lead to a value, such as {"tests", "3"}.
using JsonPath = std::vector<std::string>;

// The line of the value at `path` in valid JSON, or else that of the nearest value around it.
[[nodiscard]] std::size_t json_line_of(std::string_view text, const JsonPath& path);

struct RepeatedKey {
    std::string key;
    std::size_t line = 0;
    std::size_t earlier_line = 0;
};

// The first `limit` keys in valid JSON that their object has had before.
[[nodiscard]] std::vector<RepeatedKey> repeated_json_keys(std::string_view text, std::size_t limit);

// The common slip, such as a trailing comma, that stopped a parser at `offset`. Empty if it is none of them.
[[nodiscard]] std::string json_fault_hint(std::string_view text, std::size_t offset);

// A value on each line that is not blank.
[[nodiscard]] json::array parse_json_lines(std::string_view text, std::string_view what, ErrorKind kind);

}  // namespace kernelpad
