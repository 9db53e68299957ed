#include <fmt/core.h>

#include "common/text/text.hpp"
#include "launcher/service/http/job_view.hpp"

namespace kernelpad::service {
namespace {

// Proxies close a connection that has been silent for a minute or so.
constexpr std::chrono::seconds k_heartbeat{15};

// Returns the job as it was at its `number`th event.
StoredJob as_of_event(const StoredJob& job, std::size_t number) {
    if (number == job.record.history.size()) {
        return job;
    }
    JobRecord then = job.record;
    then.history.resize(number);
    then.verdict.reset();
    then.outcome.reset();
    then.score_seconds.reset();
    then.expires_at.reset();
    if (then.state() == JobState::accepted) {
        then.start = {};
    }
    return {.record = std::move(then)};
}

class EventStream {
public:
    EventStream(const RouteContext& context, std::string job_id, std::string token_hash, std::size_t sent,
                WithResult with_result)
        : m_context(&context),
          m_job_id(std::move(job_id)),
          m_token_hash(std::move(token_hash)),
          m_sent(sent),
          m_with_result(with_result) {}

    Async<> operator()(http::ReplyWriter& writer) {
        co_await writer.write("retry: 1000\n\n");
        while (m_token_hash.empty() || m_context->tokens.is_valid(m_token_hash)) {
            bool is_finished = false;
            if (m_context->jobs.has_new_events(m_job_id, m_sent)) {
                is_finished = co_await write_new_events(writer);
            } else {
                co_await write_heartbeat(writer);
            }
            if (is_finished || m_context->jobs.is_closed()) {
                co_return;
            }
            co_await m_context->jobs.wait_for_event(m_job_id, m_sent, steady_now() + k_heartbeat);
        }
    }

private:
    // Returns whether the job is finished. This is a coroutine of its own so that the thousands of streams that wait do
    // not hold its memory.
    Async<bool> write_new_events(http::ReplyWriter& writer) {
        const StoredJob job = co_await m_context->require_job(JobKey::id, m_job_id, m_with_result);
        const JobText text = new_events_of(job);
        co_await text.write_to(writer);
        co_return job.record.state() == JobState::finished;
    }

    // A new queue position is sent with the heartbeat. As an event, it would have to be stored for every waiting job.
    Async<> write_heartbeat(http::ReplyWriter& writer) const {
        const std::optional<std::size_t> position =
            m_with_result == WithResult::yes ? m_context->jobs.position_of(m_job_id) : std::nullopt;
        const std::string text = position ? fmt::format(": position {}\n\n", *position) : ": still here\n\n";
        co_await writer.write(text);
    }

    JobText new_events_of(const StoredJob& job) {
        JobText text(m_context->store);
        while (m_sent < job.record.history.size()) {
            const StoredJob then = as_of_event(job, ++m_sent);
            const json::object view =
                view_of(*m_context, then.record, m_with_result, m_sent == job.record.history.size());
            const std::size_t view_hash = std::hash<std::string>()(write_json(view));
            if (std::exchange(m_last_view_hash, view_hash) != view_hash) {
                text.append(fmt::format("id: {}\ndata: ", m_sent));
                append_view(text, view, then, m_with_result);
                text.append("\n\n");
            }
        }
        return text;
    }

    const RouteContext* m_context;
    std::string m_job_id;
    // The hash is empty for a page's stream, which has no token.
    std::string m_token_hash;
    std::size_t m_sent;
    WithResult m_with_result;
    std::size_t m_last_view_hash = 0;
};

}  // namespace

http::Reply event_stream(const RouteContext& context, const Call& call, const JobRecord& job, WithResult with_result) {
    const std::string_view last_id = call.request.headers.text("Last-Event-ID");
    const std::optional<std::size_t> claimed = last_id.empty() ? 0 : parse_number<std::size_t>(last_id);
    if (!claimed) {
        throw bad_input("Last-Event-ID is not the id of an event");
    }
    const std::size_t sent = std::min(*claimed, job.history.size());
    if (job.state() == JobState::finished && sent == job.history.size()) {
        // A 204 stops a browser from connecting again.
        return {.response = {.status = 204}};
    }
    http::Reply reply{.stream = EventStream(context, job.id, call.caller.hash, sent, with_result)};
    reply.response.headers.set("Content-Type", "text/event-stream");
    // Without this header, nginx would hold the events back.
    reply.response.headers.set("X-Accel-Buffering", "no");
    return reply;
}

}  // namespace kernelpad::service
