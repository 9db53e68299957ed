#pragma once

#include <algorithm>
#include <string_view>

// These tests do not depend on the locale.
namespace kernelpad {

[[nodiscard]] constexpr bool is_ascii_digit(char byte) {
    return byte >= '0' && byte <= '9';
}

[[nodiscard]] constexpr bool is_ascii_letter(char byte) {
    return (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z');
}

// Tells whether the text is not empty and holds only digits and the characters of `others`.
[[nodiscard]] constexpr bool is_digits(std::string_view text, std::string_view others = {}) {
    const auto fits = [&](char byte) { return is_ascii_digit(byte) || others.find(byte) != std::string_view::npos; };
    return !text.empty() && std::ranges::all_of(text, fits);
}

// Works like is_digits(), and also allows letters.
[[nodiscard]] constexpr bool is_alphanumeric(std::string_view text, std::string_view others = {}) {
    const auto fits = [&](char byte) { return is_ascii_letter(byte) || is_digits({&byte, 1}, others); };
    return !text.empty() && std::ranges::all_of(text, fits);
}

}  // namespace kernelpad
