#include <charconv>
#include <limits>

#include <boost/json/basic_parser_impl.hpp>
#include <boost/json/value_stack.hpp>
#include <fmt/core.h>

#include "common/base/text_file.hpp"
#include "common/json/json.hpp"
#include "common/json/located_json.hpp"
#include "common/text/spelling.hpp"
#include "common/text/text.hpp"

namespace kernelpad {
namespace {

// Boost.JSON 1.81 has no option for NaN and Infinity, so they pass through it as numbers that no writer produces.
constexpr std::string_view k_nan_stand_in = "-0.0E-0999";
constexpr std::string_view k_infinity_stand_in = "1e000999";

// Builds a value as Boost's own parser does, but converts doubles from their text.
class ValueBuilder {
public:
    static constexpr std::size_t max_object_size = json::object::max_size();
    static constexpr std::size_t max_array_size = json::array::max_size();
    static constexpr std::size_t max_key_size = json::string::max_size();
    static constexpr std::size_t max_string_size = json::string::max_size();

    using Code = json::error_code;
    using Text = json::string_view;

    // `lines` is told of each key and container, if given.
    explicit ValueBuilder(JsonLines* lines) : m_lines(lines) {}

    json::value release() { return m_stack.release(); }

    // clang-format off
    bool on_document_begin(Code&) { m_stack.reset(); return true; }
    bool on_document_end(Code&) { return true; }
    bool on_object_begin(Code&) { return tell(&JsonLines::open, false); }
    bool on_object_end(std::size_t size, Code&) { m_stack.push_object(size); return tell(&JsonLines::close); }
    bool on_array_begin(Code&) { return tell(&JsonLines::open, true); }
    bool on_array_end(std::size_t size, Code&) { m_stack.push_array(size); return tell(&JsonLines::close); }
    bool on_key_part(Text text, std::size_t, Code&) { m_key += text; return true; }
    bool on_key(Text text, std::size_t, Code&) { m_stack.push_key(m_key += text); return tell(&JsonLines::key, std::exchange(m_key, {})); }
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
    template <typename Event, typename... Arguments>
    bool tell(Event event, Arguments&&... arguments) {
        if (m_lines != nullptr) {
            (m_lines->*event)(std::forward<Arguments>(arguments)...);
        }
        return true;
    }

    static double exact(double rough, std::string_view text) {
        if (text == k_nan_stand_in) {
            return std::numeric_limits<double>::quiet_NaN();
        }
        // A number that is out of range leaves the parser's infinity or zero in place.
        std::from_chars(text.data(), text.data() + text.size(), rough);
        return rough;
    }

    json::value_stack m_stack;
    std::string m_key;
    JsonLines* m_lines;
};

std::string with_stand_ins(std::string_view text) {
    std::string out;
    for (bool in_string = false; !text.empty();) {
        std::string_view word = text.substr(0, text.front() == '\\' ? 2 : 1);
        // A string never holds a line break, though a comment may hold a lone quote.
        in_string = word != "\n" && in_string != (word == "\"");
        if (!in_string && (text.starts_with("NaN") || text.starts_with("Infinity"))) {
            word = word == "N" ? "NaN" : "Infinity";
            out += word == "NaN" ? k_nan_stand_in : k_infinity_stand_in;
        } else {
            out += word;
        }
        text.remove_prefix(word.size());
    }
    return out;
}

// `text` begins on line `start_line` of `what`.
json::value parse_document(std::string_view text, std::string_view what, ErrorKind kind, JsonDialect dialect,
                           std::size_t start_line, JsonLines* lines) {
    std::string rewritten;
    if (dialect != JsonDialect::strict && (contains(text, "NaN") || contains(text, "Infinity"))) {
        text = rewritten = with_stand_ins(text);
    }
    json::parse_options options;
    options.max_depth = k_max_json_depth;
    options.allow_comments = options.allow_trailing_commas = dialect == JsonDialect::relaxed;
    json::basic_parser<ValueBuilder> parser(options, lines);

    // Boost.JSON reports no positions, so the text is fed to it line by line when the caller wants line numbers.
    json::error_code code;
    std::size_t offset = 0;
    for (bool is_last = false; !code && !is_last;) {
        const std::size_t end = lines != nullptr ? text.find('\n', offset) : std::string_view::npos;
        is_last = end == std::string_view::npos;
        const std::string_view piece = text.substr(offset, is_last ? end : end + 1 - offset);
        const std::size_t used = parser.write_some(!is_last, piece.data(), piece.size(), code);
        offset += used;
        is_last = is_last || used < piece.size();
        if (lines != nullptr) {
            lines->next_line();
        }
    }
    if (!code && offset == text.size()) {
        return parser.handler().release();
    }
    if (trim(text).empty()) {
        throw Error(kind, fmt::format("{} is not valid JSON: it is empty", what));
    }
    const std::string cause = code == json::error::too_deep
                                  ? fmt::format("nested deeper than {} levels", k_max_json_depth)
                              : code ? code.message()
                                     : "text after the end of the document";
    // Only a file that a user edits is quoted, since other documents may hold secrets.
    const std::string quote = dialect == JsonDialect::relaxed ? quote_word_at(text, offset) : "";
    throw Error(
        kind, fmt::format("{} is not valid JSON: {} at line {}, column {}{}", what, cause,
                          start_line - 1 + line_at(text, offset), offset - text.substr(0, offset).rfind('\n'), quote));
}

}  // namespace

json::value parse_json(std::string_view text, std::string_view what, ErrorKind kind, JsonDialect dialect) {
    return parse_document(text, what, kind, dialect, 1, nullptr);
}

json::value parse_located_json(std::string_view text, std::string_view what, JsonLines& lines) {
    return parse_document(text, what, ErrorKind::bad_input, JsonDialect::relaxed, 1, &lines);
}

json::array parse_json_rows(std::string_view text, std::string_view what) {
    json::array values;
    std::size_t number = 0;
    for (const std::string_view line : split_lines(text)) {
        ++number;
        // Files that were joined may each have brought a byte order mark.
        TextDecoder decoder;
        if (const std::string_view row = decoder.decode(line); !trim(row).empty()) {
            values.push_back(parse_document(row, what, ErrorKind::bad_input, JsonDialect::relaxed, number, nullptr));
        }
    }
    return values;
}

}  // namespace kernelpad
