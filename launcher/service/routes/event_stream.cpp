#include <fmt/core.h>

#include "common/text/text.hpp"
#include "launcher/service/routes/job_view.hpp"

namespace kernelpad::service {
namespace {

// Proxies close a connection that has been silent for a minute or so.
constexpr std::chrono::seconds k_heartbeat{15};

// The job as it was at its `number`th event.
StoredJob as_of_event(const StoredJob& job, std::size_t number) {
    if (number == job.record.history.size()) {
        return job;
    }
    JobRecord then = job.record;
    then.history.resize(number);
    then.verdict.reset();
    then.score_seconds.reset();
    then.expires_at.reset();
    if (then.state() == JobState::accepted) {
        then.start = {};
    }
    return {.record = std::move(then)};
}

Async<> write_events(const Parts& parts, std::string job_id, std::size_t sent, WithResult with_result, JobView view,
                     http::ReplyWriter& writer) {
    co_await writer.write("retry: 1000\n\n");
    for (std::string last_data;;) {
        const StoredJob job = co_await parts.require_job(JobKey::id, job_id, with_result);
        std::string text;
        while (sent < job.record.history.size()) {
            std::string data = view(as_of_event(job, ++sent));
            if (data != last_data) {
                text += fmt::format("id: {}\ndata: {}\n\n", sent, data);
                last_data = std::move(data);
            }
        }
        co_await writer.write(text.empty() ? ": still here\n\n" : std::string_view(text));
        if (job.record.state() == JobState::finished || parts.jobs.is_closed()) {
            co_return;
        }
        co_await parts.jobs.wait_for_event(job_id, sent, steady_now() + k_heartbeat);
    }
}

}  // namespace

http::Reply event_stream(const Parts& parts, const Call& call, const JobRecord& job, WithResult with_result,
                         JobView view) {
    const std::string_view last_id = call.request.headers.text("Last-Event-ID");
    const std::optional<std::size_t> claimed = last_id.empty() ? 0 : parse_number<std::size_t>(last_id);
    if (!claimed) {
        throw bad_input("Last-Event-ID is not the id of an event");
    }
    const std::size_t sent = std::min(*claimed, job.history.size());
    if (job.state() == JobState::finished && sent == job.history.size()) {
        // This is what stops a browser from connecting again.
        return {.response = {.status = 204}};
    }
    http::Reply reply{
        .stream = [&parts, id = job.id, sent, with_result, view = std::move(view)](http::ReplyWriter& writer) {
            return write_events(parts, id, sent, with_result, view, writer);
        }};
    reply.response.headers.set("Content-Type", "text/event-stream");
    // For nginx, which would hold the events back.
    reply.response.headers.set("X-Accel-Buffering", "no");
    return reply;
}

}  // namespace kernelpad::service
