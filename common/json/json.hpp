#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include <boost/json/value.hpp>

#include "common/base/error.hpp"

namespace kernelpad {

namespace json = boost::json;

inline constexpr std::size_t k_max_json_depth = 64;

// Reads doubles exactly, which Boost.JSON 1.81 does not, and accepts what Python's json module writes beyond
// the standard: NaN, Infinity and lone surrogates (as U+FFFD). An error names `what`, the line and the column.
[[nodiscard]] json::value parse_json(std::string_view text, std::string_view what, ErrorKind kind = ErrorKind::failed);

enum class JsonStyle {
    compact,
    pretty,  // Two spaces a level.
    python,  // Compact and ASCII only, with NaN and Infinity. The other styles write those as null.
};

// Always valid UTF-8, with doubles in their shortest exact form.
[[nodiscard]] std::string write_json(const json::value& value, JsonStyle style = JsonStyle::compact);

// Appends `text` in quotes, for writers that stream.
void append_json_string(std::string& out, std::string_view text);

template <typename T>
[[nodiscard]] json::value json_or_null(const std::optional<T>& value) {
    return value ? json::value(*value) : json::value();
}

template <typename Items, typename Convert = std::identity>
[[nodiscard]] json::array json_array(const Items& items, Convert convert = {}) {
    json::array array;
    for (const auto& item : items) {
        array.emplace_back(convert(item));
    }
    return array;
}

// Leaves the key out if the value is "", zero or empty.
template <typename T>
void set_if_known(json::object& object, std::string_view key, const T& value) {
    if (value != T{}) {
        object[key] = value;
    }
}

}  // namespace kernelpad
