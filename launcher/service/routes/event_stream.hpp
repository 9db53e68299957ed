#pragma once

#include <functional>

#include "launcher/service/routes/routes.hpp"

namespace kernelpad::service {

using JobView = std::function<std::string(const StoredJob&)>;

// The job's events after the request's Last-Event-ID, as server-sent events, up to the one that finishes it.
// An event that looks just like the one before is left out.
[[nodiscard]] http::Reply event_stream(const Parts& parts, const Call& call, const JobRecord& job,
                                       WithResult with_result, JobView view);

}  // namespace kernelpad::service
