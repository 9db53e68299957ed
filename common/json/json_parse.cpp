#include <algorithm>
#include <charconv>
#include <limits>
#include <optional>

#include <boost/json/basic_parser_impl.hpp>
#include <boost/json/value_stack.hpp>
#include <fmt/core.h>

#include "common/base/text_file.hpp"
#include "common/json/json.hpp"
#include "common/json/json_text.hpp"
#include "common/text/text.hpp"

namespace kernelpad {
namespace {

// A number that no writer produces, standing in for NaN on its way through the parser.
constexpr std::string_view k_nan_stand_in = "-0.0E-0999";

// Builds a value as Boost's own parser does, but converts doubles from their text.
class ValueBuilder {
public:
    static constexpr std::size_t max_object_size = json::object::max_size();
    static constexpr std::size_t max_array_size = json::array::max_size();
    static constexpr std::size_t max_key_size = json::string::max_size();
    static constexpr std::size_t max_string_size = json::string::max_size();

    using Code = json::error_code;
    using Text = json::string_view;

    json::value release() { return m_stack.release(); }

    // clang-format off
    bool on_document_begin(Code&) { m_stack.reset(); return true; }
    bool on_document_end(Code&) { return true; }
    bool on_object_begin(Code&) { return true; }
    bool on_object_end(std::size_t size, Code&) { m_stack.push_object(size); return true; }
    bool on_array_begin(Code&) { return true; }
    bool on_array_end(std::size_t size, Code&) { m_stack.push_array(size); return true; }
    bool on_key_part(Text text, std::size_t, Code&) { m_stack.push_chars(text); return true; }
    bool on_key(Text text, std::size_t, Code&) { m_stack.push_key(text); return true; }
    bool on_string_part(Text text, std::size_t, Code&) { m_stack.push_chars(text); return true; }
    bool on_string(Text text, std::size_t, Code&) { m_stack.push_string(text); return true; }
    bool on_number_part(Text, Code&) { return true; }
    bool on_int64(std::int64_t value, Text, Code&) { m_stack.push_int64(value); return true; }
    bool on_uint64(std::uint64_t value, Text, Code&) { m_stack.push_uint64(value); return true; }
    bool on_double(double rough, Text text, Code&) { m_stack.push_double(exact(rough, text)); return true; }
    bool on_bool(bool value, Code&) { m_stack.push_bool(value); return true; }
    bool on_null(Code&) { m_stack.push_null(); return true; }
    bool on_comment_part(Text, Code&) { return true; }
    bool on_comment(Text, Code&) { return true; }
    // clang-format on

private:
    static double exact(double rough, std::string_view text) {
        if (text == k_nan_stand_in) {
            return std::numeric_limits<double>::quiet_NaN();
        }
        // Out of range leaves the parser's infinity or zero in place.
        std::from_chars(text.data(), text.data() + text.size(), rough);
        return rough;
    }

    json::value_stack m_stack;
};

struct ParseFault {
    std::size_t offset = 0;
    std::string cause;
};

std::optional<json::value> parse_standard(std::string_view text, ParseFault& fault) {
    json::parse_options options;
    options.max_depth = k_max_json_depth;
    json::basic_parser<ValueBuilder> parser(options);
    json::error_code code;
    fault.offset = parser.write_some(false, text.data(), text.size(), code);
    if (!code && fault.offset == text.size()) {
        return parser.handler().release();
    }
    fault.cause = code == json::error::too_deep ? fmt::format("nested deeper than {} levels", k_max_json_depth)
                  : code                        ? code.message()
                                                : "text after the end of the document";
    return std::nullopt;
}

// Whether `text` starts with \uXXXX for a surrogate whose second digit is one of `digits`.
bool starts_with_surrogate(std::string_view text, std::string_view digits) {
    return text.size() >= 6 && (text.starts_with("\\ud") || text.starts_with("\\uD")) &&
           digits.find(text[3]) != std::string_view::npos;
}

std::string standardise_python_json(std::string_view text) {
    constexpr std::string_view high = "89abAB";
    constexpr std::string_view low = "cdefCDEF";
    std::string out;
    bool in_string = false;
    const auto advance = [&](std::size_t length, std::string_view replacement = {}) {
        out += replacement.empty() ? text.substr(0, length) : replacement;
        text.remove_prefix(std::min(length, text.size()));
    };
    while (!text.empty()) {
        if (starts_with_surrogate(text, high) && starts_with_surrogate(text.substr(6), low)) {
            advance(12);
        } else if (starts_with_surrogate(text, high) || starts_with_surrogate(text, low)) {
            advance(6, "\\ufffd");
        } else if (text.front() == '\\') {
            advance(2);
        } else if (!in_string && text.starts_with("NaN")) {
            advance(3, k_nan_stand_in);
        } else if (!in_string && text.starts_with("Infinity")) {
            advance(8, "1e999");
        } else {
            in_string = in_string != (text.front() == '"');
            advance(1);
        }
    }
    return out;
}

// `text` is decoded, and begins on line `first_line` of `what`.
json::value parse_decoded(std::string_view text, std::string_view what, ErrorKind kind, std::size_t first_line) {
    ParseFault fault;
    const std::string standard = standardise_python_json(text);
    if (std::optional<json::value> value = parse_standard(standard, fault)) {
        return *std::move(value);
    }
    if (trim(text).empty()) {
        throw Error(kind, fmt::format("{} is not valid JSON: it is empty", what));
    }
    const std::string_view before = std::string_view(standard).substr(0, fault.offset);
    const std::size_t line_start = before.rfind('\n') + 1;
    throw Error(kind,
                fmt::format("{} is not valid JSON: {} at line {}, column {}", what, fault.cause,
                            first_line - 1 + line_at(standard, fault.offset), before.size() - line_start + 1),
                json_fault_hint(standard, fault.offset));
}

}  // namespace

json::value parse_json(std::string_view text, std::string_view what, ErrorKind kind) {
    // Nearly all JSON comes from programs, and is spared the copies.
    if (ParseFault ignored; std::optional<json::value> value = parse_standard(text, ignored)) {
        return *std::move(value);
    }
    return parse_decoded(decode_text(text, what, kind), what, kind, 1);
}

json::array parse_json_lines(std::string_view text, std::string_view what, ErrorKind kind) {
    json::array values;
    std::size_t number = 0;
    for (const std::string_view line : split_lines(text)) {
        ++number;
        // Files that were joined may each have brought a byte order mark.
        TextDecoder decoder;
        if (const std::string_view row = decoder.decode(line); !trim(row).empty()) {
            values.push_back(parse_decoded(row, what, kind, number));
        }
    }
    return values;
}

}  // namespace kernelpad
