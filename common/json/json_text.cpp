#include "common/json/json_text.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "common/text/text.hpp"

namespace kernelpad {
namespace {

// Steps through the members and items of valid JSON, since Boost.JSON tells no positions.
class JsonWalk {
public:
    explicit JsonWalk(std::string_view text) : m_rest(text) {}

    // To the next key or item, at any depth. False at the end.
    bool next() {
        while (!m_rest.empty()) {
            const char mark = m_rest.front();
            if (contains(" \t\n", m_rest.substr(0, 1))) {
                m_line += mark == '\n' ? 1 : 0;
            } else if (mark == '}' || mark == ']') {
                m_path.pop_back();
                m_levels.pop_back();
                m_expects_entry = false;
            } else if (std::exchange(m_expects_entry, mark == ',')) {
                enter();
                return true;
            } else if (mark == '{' || mark == '[') {
                m_path.emplace_back();
                m_levels.push_back({.is_object = mark == '{'});
                m_expects_entry = true;
            }
            m_rest.remove_prefix(token().size());
        }
        return false;
    }

    [[nodiscard]] const JsonPath& path() const { return m_path; }
    [[nodiscard]] std::size_t line() const { return m_line; }
    // Where this object last had this key, or 0.
    [[nodiscard]] std::size_t earlier_line() const { return m_earlier_line; }

private:
    struct Level {
        bool is_object = false;
        std::size_t items = 0;
        std::map<std::string, std::size_t> key_lines;
    };

    // A string with its quotes, or else one character.
    [[nodiscard]] std::string_view token() const {
        std::size_t last = 0;
        if (m_rest.starts_with('"')) {
            for (last = 1; last < m_rest.size() && m_rest[last] != '"';) {
                last += m_rest[last] == '\\' ? 2 : 1;
            }
        }
        return m_rest.substr(0, last + 1);
    }

    void enter() {
        Level& level = m_levels.back();
        m_path.back() =
            level.is_object ? std::string(parse_json(token(), "a key").as_string()) : std::to_string(level.items++);
        m_earlier_line = level.is_object ? std::exchange(level.key_lines[m_path.back()], m_line) : 0;
    }

    std::string_view m_rest;
    std::size_t m_line = 1;
    std::size_t m_earlier_line = 0;
    bool m_expects_entry = false;
    JsonPath m_path;
    std::vector<Level> m_levels;
};

}  // namespace

std::size_t json_line_of(std::string_view text, const JsonPath& path) {
    std::size_t line = 1;
    for (JsonWalk walk(text); walk.next();) {
        if (std::ranges::mismatch(walk.path(), path).in1 == walk.path().end()) {
            line = walk.line();
        }
    }
    return line;
}

std::vector<RepeatedKey> repeated_json_keys(std::string_view text, std::size_t limit) {
    std::vector<RepeatedKey> repeated;
    for (JsonWalk walk(text); repeated.size() < limit && walk.next();) {
        if (walk.earlier_line() != 0) {
            repeated.push_back({walk.path().back(), walk.line(), walk.earlier_line()});
        }
    }
    return repeated;
}

std::string json_fault_hint(std::string_view text, std::size_t offset) {
    const std::string_view before = trim(text.substr(0, offset));
    const auto goes_on_with = [rest = text.substr(offset)](std::initializer_list<std::string_view> starts) {
        return std::ranges::any_of(starts, [&](std::string_view start) { return rest.starts_with(start); });
    };
    if (before.ends_with(',') && goes_on_with({"}", "]"})) {
        return "remove the comma before the closing bracket";
    }
    if (goes_on_with({"//", "/*", "#"})) {
        return "JSON has no comments";
    }
    if (goes_on_with({"```"})) {
        return "remove the Markdown fence";
    }
    if (goes_on_with({"'", "“", "”"})) {
        return "JSON takes only straight double quotes";
    }
    if (goes_on_with({"True", "False", "None"})) {
        return "JSON spells these true, false and null";
    }
    return goes_on_with({"\u00a0"}) ? "there is a no-break space here; type a plain one" : "";
}

}  // namespace kernelpad
