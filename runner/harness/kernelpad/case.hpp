#pragma once

#include <cstdint>
#include <fstream>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "protocol.hpp"

namespace kernelpad::harness {

// One test or benchmark of task.yml. A key that is missing or has the wrong type ends the harness.
class Case {
public:
    // Takes a line such as "rows: 8; shape: [96, 128]; causal: True".
    explicit Case(std::string spec) : m_spec(std::move(spec)) {
        for (const std::string_view part : pieces(m_spec, ';')) {
            const std::size_t colon = part.find(':');
            if (colon == std::string_view::npos || colon == 0) {
                throw error("'" + std::string(part) + "' is not of the form key: value");
            }
            m_values.emplace_back(trimmed(part.substr(0, colon)), trimmed(part.substr(colon + 1)));
        }
    }

    [[nodiscard]] const std::string& spec() const { return m_spec; }
    [[nodiscard]] bool has(std::string_view key) const { return find(key) != nullptr; }

    [[nodiscard]] const std::string& text(std::string_view key) const {
        const std::string* value = find(key);
        if (value == nullptr) {
            throw error(std::string(key) + " is missing");
        }
        return *value;
    }

    [[nodiscard]] std::int64_t integer(std::string_view key) const {
        return require(from_text<std::int64_t>(text(key)), key, "an integer");
    }

    // Reads a length or a dimension, which cannot be negative.
    [[nodiscard]] int size(std::string_view key) const {
        const std::optional<int> value = from_text<int>(text(key));
        return require(value && *value >= 0 ? value : std::nullopt, key,
                       "an integer from 0 to " + to_text(std::numeric_limits<int>::max()));
    }

    [[nodiscard]] double number(std::string_view key) const {
        return require(from_text<double>(text(key)), key, "a number");
    }

    [[nodiscard]] bool flag(std::string_view key) const {
        const std::string& value = text(key);
        return require(value == "True" || value == "False" ? std::optional(value == "True") : std::nullopt, key,
                       "true or false");
    }

    [[nodiscard]] std::vector<std::int64_t> integers(std::string_view key) const {
        return require(parse_list(text(key)), key, "a list of integers");
    }

private:
    static std::string_view trimmed(std::string_view text) {
        constexpr std::string_view blanks = " \t\r";
        const std::size_t first = text.find_first_not_of(blanks);
        return first == std::string_view::npos ? "" : text.substr(first, text.find_last_not_of(blanks) - first + 1);
    }

    static std::vector<std::string_view> pieces(std::string_view text, char separator) {
        std::vector<std::string_view> found;
        while (!text.empty()) {
            const std::size_t end = text.find(separator);
            found.push_back(trimmed(text.substr(0, end)));
            text.remove_prefix(end == std::string_view::npos ? text.size() : end + 1);
        }
        return found;
    }

    static std::optional<std::vector<std::int64_t>> parse_list(std::string_view text) {
        if (!text.starts_with('[') || !text.ends_with(']')) {
            return std::nullopt;
        }
        std::vector<std::int64_t> values;
        for (const std::string_view item : pieces(text.substr(1, text.size() - 2), ',')) {
            const std::optional<std::int64_t> value = from_text<std::int64_t>(item);
            if (!value) {
                return std::nullopt;
            }
            values.push_back(*value);
        }
        return values;
    }

    [[nodiscard]] const std::string* find(std::string_view key) const {
        for (const auto& [name, value] : m_values) {
            if (name == key) {
                return &value;
            }
        }
        return nullptr;
    }

    template <typename T>
    [[nodiscard]] T require(std::optional<T> value, std::string_view key, const std::string& expected) const {
        if (!value) {
            throw error(std::string(key) + " must be " + expected);
        }
        return *std::move(value);
    }

    [[nodiscard]] Fatal error(const std::string& problem) const {
        return {Exit::bad_case, "case '" + m_spec + "': " + problem};
    }

    std::string m_spec;
    std::vector<std::pair<std::string, std::string>> m_values;
};

[[nodiscard]] inline std::vector<Case> read_cases(const std::string& path) {
    std::ifstream file(path);
    std::vector<Case> cases;
    for (std::string line; std::getline(file, line);) {
        cases.emplace_back(line);
    }
    if (cases.empty()) {
        throw Fatal(Exit::bad_case, "cannot read a case from " + path);
    }
    return cases;
}

}  // namespace kernelpad::harness
