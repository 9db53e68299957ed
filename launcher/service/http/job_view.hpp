#pragma once

#include "launcher/service/http/routes.hpp"

// What of a job is shown to whom. WithResult::for_page stands for anyone with the page's link, and the others for a
// token that reaches the job, which must have been read the same way. No view holds more of its config than the labels.
namespace kernelpad::service {

// Without the result. Only if it `is_current` does it show what is not stored, such as the job's position.
[[nodiscard]] json::object view_of(const Parts& parts, const JobRecord& job, WithResult with_result,
                                   bool is_current = true);
// As one line of JSON, with the result if that is to be shown.
void append_view(JobText& text, const json::object& view, const StoredJob& job, WithResult with_result);
[[nodiscard]] http::Reply job_reply(const Parts& parts, const StoredJob& job, WithResult with_result, int status = 200);

// The job's events after the request's Last-Event-ID, as server-sent events, up to the one that finishes it.
// An event that looks just like the one before is left out. The stream ends with the token that opened it.
[[nodiscard]] http::Reply event_stream(const Parts& parts, const Call& call, const JobRecord& job,
                                       WithResult with_result);

}  // namespace kernelpad::service
