#include "common/job/cases.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "common/text/text.hpp"
#include "common/text/utf8.hpp"

namespace kernelpad {
namespace {

std::string python_float(double number) {
    if (std::isnan(number)) {
        return "nan";
    }
    // Our shortest form switches to an exponent where Python does: below 1e-4 and from 1e16.
    return std::isinf(number) ? fmt::format("{}", number) : write_json(number);
}

std::string python_quoted(std::string_view text) {
    const char32_t quote = contains(text, "'") && !contains(text, "\"") ? '"' : '\'';
    std::string out(1, static_cast<char>(quote));
    while (!text.empty()) {
        const char32_t point = take_code_point(text).value_or(k_replacement_character);
        if (const std::size_t i = std::u32string_view(U"\n\r\t\\").find(point); i != std::string::npos) {
            out += {'\\', "nrt\\"[i]};
        } else if (point < 0x20 || (point >= 0x7F && point <= 0xA0) || point == 0xAD) {
            out += fmt::format("\\x{:02x}", static_cast<unsigned>(point));
        } else if (point == 0x2028 || point == 0x2029) {
            out += fmt::format("\\u{:04x}", static_cast<unsigned>(point));
        } else {
            out += point == quote ? "\\" : "";
            append_utf8(out, point);
        }
    }
    return out + static_cast<char>(quote);
}

std::string python_repr(const json::value& value) {
    return value.is_string() ? python_quoted(value.get_string()) : python_str(value);
}

}  // namespace

std::string python_str(const json::value& value) {
    std::string items;
    switch (value.kind()) {
    case json::kind::null:
        return "None";
    case json::kind::bool_:
        return value.get_bool() ? "True" : "False";
    case json::kind::double_:
        return python_float(value.get_double());
    case json::kind::string:
        return std::string(value.get_string());
    case json::kind::array:
        for (const json::value& item : value.get_array()) {
            items += (items.empty() ? "" : ", ") + python_repr(item);
        }
        return "[" + items + "]";
    case json::kind::object:
        for (const auto& [key, item] : value.get_object()) {
            items += (items.empty() ? "" : ", ") + python_quoted(key) + ": " + python_repr(item);
        }
        return "{" + items + "}";
    default:
        return write_json(value);
    }
}

std::string case_line(const Case& parameters) {
    std::string line;
    for (const auto& [key, value] : parameters) {
        line += fmt::format("{}{}: {}", line.empty() ? "" : "; ", std::string_view(key), python_str(value));
    }
    return line;
}

std::string cases_file(std::span<const Case> cases) {
    std::string text;
    for (const Case& parameters : cases) {
        text += case_line(parameters) + '\n';
    }
    return text;
}

std::vector<std::pair<std::string, std::string>> parse_spec(std::string_view spec) {
    std::vector<std::pair<std::string, std::string>> parameters;
    for (const std::string_view part : split(spec, ';')) {
        const std::size_t colon = part.find(':');
        if (!trim(part).empty()) {
            parameters.emplace_back(trim(part.substr(0, colon)),
                                    colon == std::string_view::npos ? "" : trim(part.substr(colon + 1)));
        }
    }
    return parameters;
}

std::string case_key(std::string_view spec) {
    auto parameters = parse_spec(spec);
    std::ranges::sort(parameters);
    std::string key;
    for (const auto& [name, value] : parameters) {
        key += fmt::format("{}: {}; ", name, value);
    }
    return key;
}

}  // namespace kernelpad
