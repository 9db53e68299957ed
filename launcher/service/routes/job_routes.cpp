#include <fmt/format.h>

#include "common/text/spelling.hpp"
#include "common/text/text.hpp"
#include "launcher/service/routes/job_view.hpp"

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

Async<http::Reply> post_job(const Parts& parts, Call& call) {
    std::optional<std::string> key = idempotency_key_of(call);
    const std::string body = co_await call.body.read(k_max_submission_bytes);
    Submission submission;
    const std::function<void()> read = [&] { submission = read_submission(body, parts.options, parts.backends); };
    co_await in_background(read);

    const StoredJob job = co_await parts.jobs.submit(std::move(submission), std::move(key));
    http::Reply reply = json_text_reply(api_view(job, parts.links), 202);
    reply.response.headers.set("Location", fmt::format("{}/v1/jobs/{}", parts.links.public_url, job.record.id));
    co_return reply;
}

JobFilter filter_of(const Call& call) {
    JobFilter filter{.limit = k_default_page_jobs};
    for (const auto& [name, value] : call.query) {
        if (name == "state") {
            filter.state = parse_enum<JobState>(value);
        } else if (name == "verdict") {
            filter.verdict = parse_enum<Verdict>(value);
        } else if (name == "gpu") {
            filter.gpu = value;
        } else if (name == "user") {
            filter.user = value;
        } else if (name == "task") {
            filter.task = value;
        } else if (name == "limit") {
            filter.limit = parse_number<std::size_t>(value).value_or(0);
            if (filter.limit < 1 || filter.limit > k_most_page_jobs) {
                throw bad_input(fmt::format("limit must be from 1 to {}", k_most_page_jobs));
            }
        } else if (name == "cursor") {
            filter.before_sequence = parse_number<std::int64_t>(value);
            if (!filter.before_sequence) {
                throw bad_input("cursor must be the next_cursor of a page");
            }
        } else if (name != "results") {
            // A filter that is passed over would look like one that matches everything.
            static constexpr std::array<std::string_view, 8> known{"state", "verdict", "gpu",    "user",
                                                                   "task",  "limit",   "cursor", "results"};
            throw bad_input(fmt::format("unknown parameter '{}'", name),
                            did_you_mean(name, known, fmt::format("use: {}", fmt::join(known, ", "))));
        } else if (value != "true" && value != "false") {
            throw bad_input("results must be true or false");
        }
    }
    return filter;
}

Async<http::Reply> list_jobs(const Parts& parts, Call& call) {
    JobFilter filter = filter_of(call);
    const WithResult with_result = call.find_query("results") == "false" ? WithResult::no : WithResult::yes;
    // One more shows whether there is a next page.
    const std::size_t limit = filter.limit++;
    std::vector<StoredJob> jobs = co_await parts.store.list_jobs(filter);

    std::string listed;
    std::size_t count = 0;
    for (; count < std::min(limit, jobs.size()) && listed.size() < k_most_page_bytes; ++count) {
        std::optional<StoredJob> whole;
        if (with_result == WithResult::yes && jobs[count].record.verdict) {
            whole = co_await parts.store.find_job(JobKey::id, jobs[count].record.id, with_result);
        }
        listed.append(count > 0 ? "," : "").append(api_view(whole ? *whole : jobs[count], parts.links, with_result));
    }
    const std::string cursor = count < jobs.size() ? fmt::format(R"("{}")", jobs[count - 1].sequence) : "null";
    co_return json_text_reply(fmt::format(R"({{"jobs":[{}],"next_cursor":{}}})", listed, cursor));
}

Async<http::Reply> get_job(const Parts& parts, Call& call) {
    const StoredJob job = co_await parts.require_job(JobKey::id, call.path["id"], WithResult::yes);
    co_return json_text_reply(api_view(job, parts.links));
}

Async<http::Reply> cancel_job(const Parts& parts, Call& call) {
    const bool was_unfinished = co_await parts.jobs.cancel(call.path["id"]);
    StoredJob job = co_await parts.require_job(JobKey::id, call.path["id"], WithResult::yes);
    // On a full disk the record does not show it yet.
    job.record.is_cancel_requested = job.record.is_cancel_requested || was_unfinished;
    co_return json_text_reply(api_view(job, parts.links), was_unfinished ? 202 : 200);
}

Async<http::Reply> delete_job(const Parts& parts, Call& call) {
    const StoredJob job = co_await parts.require_job(JobKey::id, call.path["id"], WithResult::no);
    const JobRecord& record = job.record;
    if (record.state() != JobState::finished) {
        throw http::Refusal(409, "the job is not finished", "cancel it, and delete it once it has ended");
    }
    co_await parts.shares.withdraw(profile_token(record));
    if (Backend* backend = parts.find_backend(record.backend); backend != nullptr && record.start.run) {
        co_await backend->remove_run(*record.start.run);
    }
    // Last, so that a request which was cut short can be repeated.
    co_await parts.store.remove_job(record.id);
    co_return http::Reply{.response = {.status = 204}};
}

Async<http::Reply> get_job_events(const Parts& parts, Call& call) {
    const StoredJob job = co_await parts.require_job(JobKey::id, call.path["id"], WithResult::no);
    co_return event_stream(parts, call, job.record, WithResult::yes,
                           [&parts](const StoredJob& then) { return api_view(then, parts.links); });
}

}  // namespace

Async<StoredJob> Parts::require_job(JobKey key, std::string value, WithResult with_result) const {
    std::optional<StoredJob> job = co_await store.find_job(key, std::move(value), with_result);
    if (!job || job->record.expires_at.value_or(WallTime::max()) <= wall_now()) {
        throw http::Refusal(404, "there is no such job, or it has expired");
    }
    co_return *std::move(job);
}

void add_job_routes(Router& router, const Parts& parts) {
    router.add("POST", "/v1/jobs", std::bind_front(post_job, parts));
    router.add("GET", "/v1/jobs", std::bind_front(list_jobs, parts));
    router.add("GET", "/v1/jobs/{id}", std::bind_front(get_job, parts));
    router.add("DELETE", "/v1/jobs/{id}", std::bind_front(delete_job, parts));
    router.add("POST", "/v1/jobs/{id}/cancel", std::bind_front(cancel_job, parts));
    router.add("GET", "/v1/jobs/{id}/events", std::bind_front(get_job_events, parts));
}

}  // namespace kernelpad::service
