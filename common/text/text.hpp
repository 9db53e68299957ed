#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace kernelpad {

// Removes ASCII white space at either end.
[[nodiscard]] std::string_view trim(std::string_view text);
[[nodiscard]] std::string to_lower(std::string_view text);
[[nodiscard]] bool contains(std::string_view text, std::string_view part);
[[nodiscard]] std::string replace_all(std::string_view text, std::string_view from, std::string_view to);

// Keeps empty pieces: n separators give n + 1 pieces.
[[nodiscard]] std::vector<std::string_view> split(std::string_view text, char separator);
// Returns the text up to the first LF.
[[nodiscard]] std::string_view first_line(std::string_view text);
// Returns the lines without their LF or CRLF. A final line break adds no empty line.
[[nodiscard]] std::vector<std::string_view> split_lines(std::string_view text);

// Parses the whole text as a number, whatever the locale.
template <typename Number>
[[nodiscard]] std::optional<Number> parse_number(std::string_view text) {
    Number value{};
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    return error == std::errc{} && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

// Quotes and joins the words for a POSIX shell.
[[nodiscard]] std::string shell_join(std::span<const std::string> argv);

// Formats a size as "1.5 MiB".
[[nodiscard]] std::string format_bytes(std::uint64_t bytes);
// Formats a time as "12.3 µs".
[[nodiscard]] std::string format_nanoseconds(double nanoseconds);

struct TimeUnit {
    std::string_view symbol;
    double nanoseconds;
};
// Picks the unit in which the time has one to three digits before the point.
[[nodiscard]] TimeUnit time_unit_for(double nanoseconds);

}  // namespace kernelpad
