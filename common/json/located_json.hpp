#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "common/json/json.hpp"

namespace kernelpad {

// Records the line of each value in a JSON file, for error messages.
class JsonLines {
public:
    struct DuplicateKey {
        std::string key;
        std::size_t line = 0;
        std::size_t earlier_line = 0;
    };

    // Returns the line of the value at `path`, or else of the nearest value around it. A scalar in a list has no line.
    [[nodiscard]] std::size_t line_of(JsonPath path) const;
    // Returns the keys that occur more than once in their object.
    [[nodiscard]] const std::vector<DuplicateKey>& duplicate_keys() const { return m_duplicate_keys; }

    // The parser calls these as it reads.
    void next_line() { ++m_line; }
    void open(bool is_list);
    void close();
    void key(std::string name);

private:
    std::size_t m_line = 1;
    JsonPath m_path;
    // This counts the items so far in each open list, and holds -1 for an open object.
    std::vector<std::ptrdiff_t> m_items;
    std::map<JsonPath, std::size_t> m_lines;
    std::vector<DuplicateKey> m_duplicate_keys;
};

// Parses a file that people edit, and fills in `lines`. Throws bad input.
[[nodiscard]] json::value parse_located_json(std::string_view text, std::string_view what, JsonLines& lines);

}  // namespace kernelpad
