#include "github/retry.hpp"

#include <algorithm>
#include <cmath>
#include <ctime>

#include "common/text/text.hpp"
#include "github/api_error.hpp"

namespace kernelpad::github {
namespace {

// This limit keeps an absurd number in a header from overflowing a clock.
constexpr std::int64_t k_most_header_seconds = 365 * 24 * 3600;

std::optional<WallTime> parse_http_date(std::string_view text) {
    std::tm parts{};
    if (strptime(std::string(text).c_str(), "%a, %d %b %Y %H:%M:%S GMT", &parts) == nullptr || parts.tm_year < 70 ||
        parts.tm_year > 300) {
        return std::nullopt;
    }
    return std::chrono::system_clock::from_time_t(timegm(&parts));
}

Span seconds_after_answer(std::int64_t epoch_seconds, const http::Response& response) {
    const std::int64_t now = std::chrono::system_clock::to_time_t(server_time(response));
    return std::chrono::seconds(std::clamp(epoch_seconds, now, now + k_most_header_seconds) - now);
}

}  // namespace

Span backoff(const Timings& timings, int failures) {
    const double doubled = std::ldexp(static_cast<double>(timings.first_retry.count()), std::min(failures, 30) - 1);
    const double most = std::min(doubled, static_cast<double>(timings.longest_retry.count()));
    return Span(std::llround(most * (1 + jitter()) / 2));
}

WallTime server_time(const http::Response& response) {
    return parse_http_date(response.headers.text("Date")).value_or(wall_now());
}

std::optional<Span> retry_after(const http::Response& response) {
    const std::string_view text = trim(response.headers.text("Retry-After"));
    if (const std::optional<double> seconds = parse_number<double>(text); seconds && *seconds >= 0) {
        return Span(std::llround(1000 * std::min<double>(*seconds, k_most_header_seconds)));
    }
    const std::optional<WallTime> time = parse_http_date(text);
    return time ? std::optional(seconds_after_answer(std::chrono::system_clock::to_time_t(*time), response))
                : std::nullopt;
}

std::optional<Span> hourly_limit_wait(const http::Response& response) {
    if (response.headers.text("X-RateLimit-Remaining") != "0") {
        return std::nullopt;
    }
    const std::optional<std::int64_t> reset = parse_number<std::int64_t>(response.headers.text("X-RateLimit-Reset"));
    // Both times are in whole seconds, so one more makes sure that the reset has happened.
    const Span until_reset =
        reset ? seconds_after_answer(*reset, response) + std::chrono::seconds(1) : std::chrono::seconds(60);
    return retry_after(response).value_or(until_reset);
}

bool is_secondary_limit(const http::Response& response) {
    if (response.status != 403 && response.status != 429) {
        return false;
    }
    if (contains(to_lower(message_of(response)), "secondary rate limit")) {
        return true;
    }
    return !hourly_limit_wait(response) && (response.status == 429 || retry_after(response));
}

}  // namespace kernelpad::github
