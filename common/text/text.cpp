#include "common/text/text.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include <fmt/core.h>

#include "common/text/ascii.hpp"

namespace kernelpad {

std::string_view trim(std::string_view text) {
    constexpr std::string_view blanks = " \t\n\r\f\v";
    const std::size_t first = text.find_first_not_of(blanks);
    return first == std::string_view::npos ? "" : text.substr(first, text.find_last_not_of(blanks) - first + 1);
}

std::string to_lower(std::string_view text) {
    std::string lower(text);
    for (char& letter : lower) {
        if (letter >= 'A' && letter <= 'Z') {
            letter += 'a' - 'A';
        }
    }
    return lower;
}

bool contains(std::string_view text, std::string_view part) {
    return text.find(part) != std::string_view::npos;
}

std::string replace_all(std::string_view text, std::string_view from, std::string_view to) {
    std::string out;
    for (std::size_t at = 0; !from.empty() && (at = text.find(from)) != std::string_view::npos;) {
        out.append(text.substr(0, at)).append(to);
        text.remove_prefix(at + from.size());
    }
    return out.append(text);
}

std::vector<std::string_view> split(std::string_view text, char separator) {
    std::vector<std::string_view> pieces;
    for (std::size_t at = 0; (at = text.find(separator)) != std::string_view::npos;) {
        pieces.push_back(text.substr(0, at));
        text.remove_prefix(at + 1);
    }
    pieces.push_back(text);
    return pieces;
}

std::string_view first_line(std::string_view text) {
    return text.substr(0, text.find('\n'));
}

std::vector<std::string_view> split_lines(std::string_view text) {
    std::vector<std::string_view> lines = split(text, '\n');
    if (lines.back().empty()) {
        lines.pop_back();
    }
    for (std::string_view& line : lines) {
        if (line.ends_with('\r')) {
            line.remove_suffix(1);
        }
    }
    return lines;
}

std::string shell_join(std::span<const std::string> argv) {
    std::string line;
    for (const std::string& word : argv) {
        line += line.empty() ? "" : " ";
        line += is_alphanumeric(word, "_@%+=:,./-") ? word : "'" + replace_all(word, "'", R"('"'"')") + "'";
    }
    return line;
}

std::string format_bytes(std::uint64_t bytes) {
    constexpr std::array units{"B", "KiB", "MiB", "GiB", "TiB"};
    auto amount = static_cast<double>(bytes);
    std::size_t unit = 0;
    while (amount >= 1024 && unit + 1 < units.size()) {
        amount /= 1024;
        ++unit;
    }
    return fmt::format("{:.{}f} {}", amount, amount == std::floor(amount) ? 0 : 1, units.at(unit));
}

TimeUnit time_unit_for(double nanoseconds) {
    constexpr std::array<TimeUnit, 3> small_units{{{"ns", 1}, {"µs", 1e3}, {"ms", 1e6}}};
    for (const TimeUnit& unit : small_units) {
        if (std::abs(nanoseconds) < 999.5 * unit.nanoseconds) {
            return unit;
        }
    }
    return {"s", 1e9};
}

std::string format_nanoseconds(double nanoseconds) {
    const TimeUnit unit = time_unit_for(nanoseconds);
    const double amount = nanoseconds / unit.nanoseconds;
    const int decimals = std::abs(amount) < 9.995 ? 2 : std::abs(amount) < 99.95 ? 1 : 0;
    return fmt::format("{:.{}f} {}", amount, decimals, unit.symbol);
}

}  // namespace kernelpad
