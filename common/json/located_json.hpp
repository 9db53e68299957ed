#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "common/json/json.hpp"

namespace kernelpad {

// Where the values of a file stand, for messages about it.
class JsonLines {
public:
    struct Repeat {
        std::string key;
        std::size_t line = 0;
        std::size_t earlier_line = 0;
    };

    // That of the value at `path`, or else of the nearest value around it. Of a list's items it knows the objects.
    [[nodiscard]] std::size_t line_of(JsonPath path) const;
    // The keys that their object had before.
    [[nodiscard]] const std::vector<Repeat>& repeats() const { return m_repeats; }

    // What the parser meets, in order.
    void next_line() { ++m_line; }
    void open(bool is_list);
    void close();
    void key(std::string name);

private:
    std::size_t m_line = 1;
    JsonPath m_path;
    // For each open container, the items so far; -1 for an object.
    std::vector<std::ptrdiff_t> m_items;
    std::map<JsonPath, std::size_t> m_lines;
    std::vector<Repeat> m_repeats;
};

// In the dialect `typed`. Throws bad input.
[[nodiscard]] json::value parse_located_json(std::string_view text, std::string_view what, JsonLines& lines);

}  // namespace kernelpad
