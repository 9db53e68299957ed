#pragma once

#include "launcher/service/routes/routes.hpp"

// What of a job is shown to whom, as one line of JSON. Neither view holds anything of its config but the labels.
namespace kernelpad::service {

// For holders of the API token. With WithResult::no the key is left out.
[[nodiscard]] std::string api_view(const StoredJob& job, const Links& links, WithResult with_result = WithResult::yes);

// For anyone with the page's link. The job must have been read WithResult::for_page.
[[nodiscard]] std::string page_view(const StoredJob& job, const Links& links);

using JobView = std::function<std::string(const StoredJob&)>;

// The job's events after the request's Last-Event-ID, as server-sent events, up to the one that finishes it.
// An event that looks just like the one before is left out.
[[nodiscard]] http::Reply event_stream(const Parts& parts, const Call& call, const JobRecord& job,
                                       WithResult with_result, JobView view);

}  // namespace kernelpad::service
