#pragma once

#include <optional>

#include "common/async/async.hpp"
#include "common/http/http.hpp"
#include "github/timings.hpp"

// These functions tell how long to wait before asking again.
namespace kernelpad::github {

using Span = Timings::Span;

// Returns the wait after that many failures in a row. It is partly random, so that jobs do not all retry together.
[[nodiscard]] Span backoff(const Timings& timings, int failures);

// Returns the Date header, or else this machine's time. A time that the server names is measured against it.
[[nodiscard]] WallTime server_time(const http::Response& response);

// Reads the Retry-After header, which may hold seconds or a date.
[[nodiscard]] std::optional<Span> retry_after(const http::Response& response);

// Returns the time until the token's hourly limit is reset, if the answer says that it is used up. A success can say
// so.
[[nodiscard]] std::optional<Span> hourly_limit_wait(const http::Response& response);

// Tells whether a 403 or 429 comes from a limit on bursts, and not from the hourly limit or a missing permission.
[[nodiscard]] bool is_secondary_limit(const http::Response& response);

}  // namespace kernelpad::github
