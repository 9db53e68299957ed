#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace kernelpad {

using WallTime = std::chrono::system_clock::time_point;

// Formats a time as "2026-01-20T07:59:00Z".
[[nodiscard]] std::string format_time(WallTime time);

// Formats a time as "2026-01-20T07:59:00.274897+00:00", which datetime.fromisoformat reads in every Python 3.
[[nodiscard]] std::string format_precise_time(WallTime time);

// Parses ISO 8601 with an optional fraction and zone. A time without a zone is in UTC.
[[nodiscard]] std::optional<WallTime> parse_time(std::string_view text);

}  // namespace kernelpad
