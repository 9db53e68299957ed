#pragma once

#include "launcher/service/http/routes.hpp"

// A view is the JSON that shows a job. WithResult::for_page gives the view for anyone who has the page's link. The
// other values give the API's view. The job must have been read from the store with the same value. No view shows the
// config.
namespace kernelpad::service {

// Returns the view without the result. What is not stored, such as the job's position, is shown only if `is_current`.
[[nodiscard]] json::object view_of(const RouteContext& context, const JobRecord& job, WithResult with_result,
                                   bool is_current = true);
// Appends the view as one line of JSON, with the result if that is to be shown.
void append_view(JobText& text, const json::object& view, const StoredJob& job, WithResult with_result);
[[nodiscard]] http::Reply job_reply(const RouteContext& context, const StoredJob& job, WithResult with_result,
                                    int status = 200);

// Streams the job's events after the request's Last-Event-ID, up to the one that finishes the job. An event whose view
// equals the one before is left out. The stream ends if the token that opened it is revoked.
[[nodiscard]] http::Reply event_stream(const RouteContext& context, const Call& call, const JobRecord& job,
                                       WithResult with_result);

}  // namespace kernelpad::service
