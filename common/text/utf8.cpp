#include "common/text/utf8.hpp"

#include <algorithm>
#include <iterator>

#include <boost/nowide/utf/utf.hpp>
#include <fmt/core.h>

namespace kernelpad {

namespace utf = boost::nowide::utf;

std::optional<char32_t> take_code_point(std::string_view& text) {
    const auto* end = text.begin();
    const utf::code_point code_point = utf::utf_traits<char>::decode(end, text.end());
    const bool is_valid = code_point != utf::illegal && code_point != utf::incomplete;
    text.remove_prefix(is_valid ? end - text.begin() : 1);
    return is_valid ? std::optional<char32_t>(code_point) : std::nullopt;
}

void append_utf8(std::string& out, char32_t code_point) {
    utf::utf_traits<char>::encode(code_point, std::back_inserter(out));
}

std::optional<std::size_t> find_invalid_utf8(std::string_view text) {
    for (std::string_view rest = text; !rest.empty();) {
        const std::size_t offset = text.size() - rest.size();
        if (!take_code_point(rest)) {
            return offset;
        }
    }
    return std::nullopt;
}

std::string clean_utf8(std::string_view text) {
    std::string out;
    out.reserve(text.size());
    while (!text.empty()) {
        const char32_t code_point = take_code_point(text).value_or(0);
        append_utf8(out, code_point == 0 ? k_replacement_character : code_point);
    }
    return out;
}

std::string printable(std::string_view text) {
    std::string out;
    while (!text.empty()) {
        const char32_t point = take_code_point(text).value_or(k_replacement_character);
        const bool is_control = (point < 0x20 && point != '\n' && point != '\t') || (point >= 0x7F && point < 0xA0);
        const bool reorders_text = (point >= 0x202A && point <= 0x202E) || (point >= 0x2066 && point <= 0x2069);
        if (is_control) {
            out += fmt::format("\\x{:02x}", static_cast<unsigned>(point));
        } else if (reorders_text) {
            out += fmt::format("\\u{:04x}", static_cast<unsigned>(point));
        } else {
            append_utf8(out, point);
        }
    }
    return out;
}

std::string printable_line(std::string_view text, std::size_t width) {
    std::string line = printable(text);
    std::ranges::replace(line, '\n', ' ');
    std::ranges::replace(line, '\t', ' ');
    if (count_code_points(line) <= width) {
        return line;
    }
    std::string_view rest = line;
    for (std::size_t kept = 1; kept < width; ++kept) {
        take_code_point(rest);
    }
    return line.substr(0, line.size() - rest.size()) + "…";
}

std::size_t count_code_points(std::string_view text) {
    return std::ranges::count_if(text, utf::utf_traits<char>::is_lead);
}

}  // namespace kernelpad
