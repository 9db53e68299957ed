#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace kernelpad {

inline constexpr char32_t k_replacement_character = 0xFFFD;

// Removes the first character from `text`, which must not be empty. A byte that begins no valid
// sequence is removed alone and gives nothing.
std::optional<char32_t> take_code_point(std::string_view& text);
void append_utf8(std::string& out, char32_t code_point);

// Returns the offset of the first invalid byte, if any.
[[nodiscard]] std::optional<std::size_t> find_invalid_utf8(std::string_view text);

// Puts U+FFFD in place of invalid bytes and of NUL, which kernelbot's database cannot hold.
[[nodiscard]] std::string clean_utf8(std::string_view text);

// Makes text safe for a terminal. Invalid bytes become U+FFFD, and controls other than LF and tab escapes like "\x1b".
[[nodiscard]] std::string printable(std::string_view text);

// Works like printable(), but gives one line of at most `width` characters, which ends in an ellipsis if it was cut.
[[nodiscard]] std::string printable_line(std::string_view text, std::size_t width = std::string::npos);

[[nodiscard]] std::size_t count_code_points(std::string_view text);

}  // namespace kernelpad
