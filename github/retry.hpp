#pragma once

#include <optional>

#include "common/async/async.hpp"
#include "common/http/http.hpp"
#include "github/timings.hpp"

// How long to wait before asking again.
namespace kernelpad::github {

using Span = Timings::Span;

// After that many failures in a row, counted from 1. Jittered, so that many jobs do not come back together.
[[nodiscard]] Span backoff(const Timings& timings, int failures);

// By the Date header, else by our own clock. Times that a server names are measured against this.
[[nodiscard]] WallTime server_time(const http::Response& response);

// The Retry-After header, as seconds or as a date.
[[nodiscard]] std::optional<Span> retry_after(const http::Response& response);

// Until the token's hourly budget is refilled, if this answer says that it is spent. A success can say so too.
[[nodiscard]] std::optional<Span> spent_budget_wait(const http::Response& response);

// Whether a 403 or 429 comes from a limit on bursts, and neither from the hourly budget nor from permissions.
[[nodiscard]] bool is_secondary_limit(const http::Response& response);

}  // namespace kernelpad::github
