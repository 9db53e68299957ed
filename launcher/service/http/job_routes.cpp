#include <fmt/format.h>

#include "common/text/text.hpp"
#include "launcher/service/http/filter_query.hpp"
#include "launcher/service/http/job_view.hpp"

namespace kernelpad::service {
namespace {

constexpr std::size_t k_longest_idempotency_key = 255;
constexpr std::size_t k_default_page_jobs = 50;
constexpr std::size_t k_most_page_jobs = 500;
constexpr std::size_t k_most_page_bytes = 8 * k_mib;

std::optional<std::string> idempotency_key_of(const Call& call) {
    const std::optional<std::string_view> key = call.request.headers.find("Idempotency-Key");
    const auto is_visible = [](char c) { return c >= ' ' && c <= '~'; };
    if (key && (key->empty() || key->size() > k_longest_idempotency_key || !std::ranges::all_of(*key, is_visible))) {
        throw bad_input(
            fmt::format("Idempotency-Key must have 1 to {} printable ASCII characters", k_longest_idempotency_key));
    }
    return std::optional<std::string>(key);
}

Async<http::Reply> post_job(const RouteContext& context, Call& call) {
    std::optional<std::string> key = idempotency_key_of(call);
    std::string body = co_await call.body.read(k_max_submission_bytes);
    context.require_valid(call.caller);
    Submission submission;
    const std::function<void()> read = [&] {
        submission = read_submission(std::exchange(body, {}), call.caller, context.options, context.backends);
    };
    co_await in_background(read);

    const StoredJob job = co_await context.jobs.submit(std::move(submission), std::move(key));
    http::Reply reply = job_reply(context, job, WithResult::yes, 202);
    reply.response.headers.set("Location", fmt::format("{}/v1/jobs/{}", context.links.public_url, job.record.id));
    co_return reply;
}

JobFilter page_of(const Call& call) {
    static constexpr std::array<std::string_view, 3> paging{"limit", "cursor", "results"};
    JobFilter filter = filter_of(call, paging);
    filter.limit = k_default_page_jobs;
    for (const auto& [name, value] : call.query) {
        if (name == "limit") {
            filter.limit = parse_number<std::size_t>(value).value_or(0);
            if (filter.limit < 1 || filter.limit > k_most_page_jobs) {
                throw bad_input(fmt::format("limit must be from 1 to {}", k_most_page_jobs));
            }
        } else if (name == "cursor") {
            filter.before_sequence = parse_number<std::int64_t>(value);
            if (!filter.before_sequence) {
                throw bad_input("cursor must be the next_cursor of a page");
            }
        } else if (name == "results" && value != "true" && value != "false") {
            throw bad_input("results must be true or false");
        }
    }
    return filter;
}

Async<http::Reply> list_jobs(const RouteContext& context, Call& call) {
    JobFilter filter = page_of(call);
    const WithResult with_result = call.find_query("results") == "false" ? WithResult::no : WithResult::yes;
    // Reading one job more than the limit shows whether there is a next page.
    const std::size_t limit = filter.limit++;
    std::vector<StoredJob> jobs = co_await context.store.list_jobs(filter);

    JobText text(context.store);
    text.append(R"({"jobs":[)");
    std::size_t count = 0;
    for (; count < std::min(limit, jobs.size()) && text.size() < k_most_page_bytes; ++count) {
        std::optional<StoredJob> whole;
        if (with_result == WithResult::yes && jobs[count].record.verdict) {
            whole = co_await context.store.find_job(JobKey::id, jobs[count].record.id, with_result);
        }
        const StoredJob& job = whole ? *whole : jobs[count];
        text.append(count > 0 ? "," : "");
        append_view(text, view_of(context, job.record, with_result), job, with_result);
    }
    const std::string cursor = count < jobs.size() ? fmt::format(R"("{}")", jobs[count - 1].sequence) : "null";
    text.append(fmt::format(R"(],"next_cursor":{}}})", cursor));
    co_return std::move(text).as_json_reply();
}

Async<http::Reply> get_job(const RouteContext& context, Call& call) {
    const StoredJob job = co_await context.require_callers_job(call, WithResult::yes);
    co_return job_reply(context, job, WithResult::yes);
}

Async<http::Reply> cancel_job(const RouteContext& context, Call& call) {
    co_await context.require_callers_job(call, WithResult::no);
    const bool was_unfinished = co_await context.jobs.cancel(call.path["id"]);
    StoredJob job = co_await context.require_callers_job(call, WithResult::yes);
    // On a full disk the cancellation is only noted in a file, so the stored record does not show it.
    job.record.is_cancel_requested = job.record.is_cancel_requested || was_unfinished;
    co_return job_reply(context, job, WithResult::yes, was_unfinished ? 202 : 200);
}

Async<http::Reply> cancel_jobs(const RouteContext& context, Call& call) {
    const JobFilter filter = filter_of(call);
    // An empty value is most likely a shell variable that was not set, and may match every job.
    const bool has_empty = std::ranges::any_of(call.query, [](const auto& entry) { return entry.second.empty(); });
    if (has_empty || call.query.size() == call.query.count("match")) {
        throw bad_input("cancelling many jobs needs a filter, and none may be empty",
                        "use state, gpu, user, task or machine");
    }
    const std::size_t count = co_await context.jobs.cancel_all(filter);
    co_return json_reply(json::object{{"cancelled", count}}, 202);
}

Async<http::Reply> delete_job(const RouteContext& context, Call& call) {
    const StoredJob job = co_await context.require_callers_job(call, WithResult::no);
    const JobRecord& record = job.record;
    if (record.state() != JobState::finished) {
        throw http::Refusal(409, "the job is not finished", "cancel it, and delete it once it has ended");
    }
    co_await context.shares.withdraw(profile_token(record));
    if (Backend* backend = context.find_backend(record.backend); backend != nullptr && record.start.run) {
        co_await backend->remove_run(*record.start.run);
    }
    // The job is removed last, so that a request which was cut short can be repeated.
    co_await context.store.remove_job(record.id);
    co_return http::Reply{.response = {.status = 204}};
}

Async<http::Reply> get_job_events(const RouteContext& context, Call& call) {
    const StoredJob job = co_await context.require_callers_job(call, WithResult::no);
    co_return event_stream(context, call, job.record, WithResult::yes);
}

}  // namespace

void add_job_routes(Router& router, const RouteContext& context) {
    router.add("POST", "/v1/jobs", std::bind_front(post_job, context), Role::submit);
    router.add("GET", "/v1/jobs", std::bind_front(list_jobs, context), Role::submit);
    router.add("POST", "/v1/jobs/cancel", std::bind_front(cancel_jobs, context));
    router.add("GET", "/v1/jobs/{id}", std::bind_front(get_job, context), Role::submit);
    router.add("DELETE", "/v1/jobs/{id}", std::bind_front(delete_job, context), Role::submit);
    router.add("POST", "/v1/jobs/{id}/cancel", std::bind_front(cancel_job, context), Role::submit);
    router.add("GET", "/v1/jobs/{id}/events", std::bind_front(get_job_events, context), Role::submit);
}

}  // namespace kernelpad::service
