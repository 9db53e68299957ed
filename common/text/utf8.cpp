#include "common/text/utf8.hpp"

#include <algorithm>
#include <array>

#include <fmt/core.h>

namespace kernelpad {
namespace {

bool is_continuation(char byte) {
    return (static_cast<unsigned char>(byte) & 0xC0) == 0x80;
}

}  // namespace

std::optional<char32_t> take_code_point(std::string_view& text) {
    const auto lead = static_cast<unsigned char>(text.front());
    text.remove_prefix(1);
    if (lead < 0x80) {
        return lead;
    }

    const std::size_t more = lead >= 0xF0 ? 3 : lead >= 0xE0 ? 2 : 1;
    if (lead < 0xC0 || lead >= 0xF8 || text.size() < more ||
        !std::ranges::all_of(text.substr(0, more), is_continuation)) {
        return std::nullopt;
    }
    char32_t code_point = lead & (0x3FU >> more);
    for (const char byte : text.substr(0, more)) {
        code_point = code_point << 6 | (byte & 0x3F);
    }

    constexpr std::array<char32_t, 4> smallest{0, 0x80, 0x800, 0x10000};
    if (code_point < smallest.at(more) || code_point > 0x10FFFF || (code_point >= 0xD800 && code_point < 0xE000)) {
        return std::nullopt;
    }
    text.remove_prefix(more);
    return code_point;
}

void append_utf8(std::string& out, char32_t code_point) {
    constexpr std::array<char32_t, 4> lead{0, 0xC0, 0xE0, 0xF0};
    std::size_t more = code_point < 0x80 ? 0 : code_point < 0x800 ? 1 : code_point < 0x10000 ? 2 : 3;
    out += static_cast<char>(lead.at(more) | code_point >> (6 * more));
    while (more-- > 0) {
        out += static_cast<char>(0x80 | (code_point >> (6 * more) & 0x3F));
    }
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
    return text.size() - std::ranges::count_if(text, is_continuation);
}

}  // namespace kernelpad
