#include "launcher/remote/remote_job.hpp"

#include <fmt/format.h>

#include "common/base/encoding.hpp"
#include "common/base/user_name.hpp"
#include "common/json/fields.hpp"
#include "common/text/text.hpp"
#include "launcher/remote/page_link.hpp"

namespace kernelpad {
namespace {

// This covers the service's cancel and force-cancel, with time to spare.
constexpr Millis k_cancel_limit = std::chrono::seconds(60);
constexpr Millis k_reconnect_pause{250};
// Looking a job up gives up soon, so that a wrong address costs no long wait.
constexpr Millis k_lookup_retry_limit = std::chrono::seconds(10);

ServiceCall submission_of(const PreparedJob& job, const JobOptions& options) {
    json::object body{{"config", to_json(job.config)},
                      {"local", job.backend == k_local_backend},
                      {"user", current_user_name()},
                      {"lookup_job_id", options.wants_job_id}};
    if (job.gpu) {
        body["gpu"] = job.gpu->name;
    }
    if (options.queue_timeout) {
        body["queue_timeout"] = options.queue_timeout->count();
    }
    if (options.run_timeout) {
        body["run_timeout"] = options.run_timeout->count();
    }
    ServiceCall call{.request = {.method = "POST", .url = "/v1/jobs", .body = write_json(body, JsonStyle::python)}};
    call.request.headers.set("Content-Type", "application/json");
    call.request.headers.set("Idempotency-Key", random_uuid());
    return call;
}

Async<ServiceCall> lookup_of(ServiceClient& service, std::string name) {
    std::string path = co_await path_of_remote_job(service, std::move(name));
    co_return ServiceCall{.request = {.url = std::move(path)}, .retry_limit = k_lookup_retry_limit};
}

// Follows one job on a service until it has a result.
class RemoteJob {
public:
    // `first_call` submits the job or looks it up. Its response describes the job.
    RemoteJob(ServiceClient& service, ServiceCall first_call, JobObserver& observer)
        : m_service(service), m_first_call(std::move(first_call)), m_observer(observer) {}

    Async<RemoteResult> run(StopSignal& stop) {
        m_observer.on_progress({Phase::other, "submitting"});
        const bool has_ended = co_await run_until(open_and_follow(), k_never, &stop);
        if (!has_ended && !m_first_call.may_have_arrived) {
            throw Error(ErrorKind::interrupted, "interrupted; nothing was started");
        }
        if (!has_ended) {
            const CancelReport report = co_await cancel();
            throw Error(ErrorKind::interrupted, "interrupted; " + report.message);
        }
        co_return take_result();
    }

    Async<RemoteResult> watch(StopSignal& stop) {
        const bool has_ended = co_await run_until(open_and_follow(), k_never, &stop);
        if (!has_ended) {
            throw Error(ErrorKind::detached, fmt::format("stopped watching; {} goes on", m_label));
        }
        co_return take_result();
    }

    Async<> open() {
        const http::Response response = co_await m_service.send(m_first_call);
        const json::value document = parse_json(response.body, "the service's answer");
        const Fields job(document, "job");
        m_path = "/v1/jobs/" + percent_encode(job.get<std::string>("id"));
        m_page_url = job.text("page_url");
        m_label = fmt::format("job {} ({})", job.text("id"), m_page_url);
        m_observer.on_line(fmt::format("job {}: {}", job.text("id"), m_page_url));
        if (job.raw("result") != nullptr) {
            apply_update(job);
        }
    }

    Async<CancelReport> cancel() {
        using Outcome = CancelReport::Outcome;
        std::string cause = "it was not seen to end";
        try {
            co_await run_until(cancel_and_follow(), steady_now() + k_cancel_limit);
        } catch (const Error& error) {
            cause = error.what();
        }
        if (!m_result) {
            co_return CancelReport{.message = fmt::format("the cancellation of {} is unconfirmed: {}", m_label, cause)};
        }
        const bool is_cancelled = m_result->verdict == Verdict::cancelled;
        co_return CancelReport{
            .outcome = is_cancelled ? Outcome::cancelled : Outcome::already_over,
            .message = m_label + (is_cancelled ? " was cancelled" : " had already ended, so nothing was cancelled")};
    }

private:
    RemoteResult take_result() {
        // Where a direct run would throw, the service makes up a result that has no runs. This throws the same error.
        if (!m_result->success && m_result->runs.empty() && m_result->artifacts.empty()) {
            throw Error(m_result->verdict == Verdict::cancelled ? ErrorKind::cancelled : ErrorKind::failed,
                        m_result->error, m_result->hint);
        }
        return {.result = *std::move(m_result), .links = {.page_url = m_page_url}};
    }

    Async<> open_and_follow() {
        co_await open();
        try {
            co_await follow();
        } catch (const Error& error) {
            throw failure(fmt::format("could not observe {}, which may still be going: {}", m_label, error.what()),
                          error.hint());
        }
    }

    Async<> follow() {
        while (!m_result) {
            std::string unread;
            ServiceCall call{.request = {.url = m_path + "/events"}, .route = [&](const http::Response& /*head*/) {
                                 m_observer.on_progress(m_progress);
                                 return [&](std::string_view bytes) { parse_events(unread, bytes); };
                             }};
            if (!m_last_event.empty()) {
                call.request.headers.set("Last-Event-ID", m_last_event);
            }
            try {
                const http::Response response = co_await m_service.send(call);
                // The service has no event after our last, although that was not the end. So it was restored from a
                // backup.
                if (response.status == 204) {
                    m_last_event.clear();
                }
            } catch (const http::NetworkError&) {
                m_observer.on_progress({Phase::other, "reconnecting"});
            }
            if (!m_result) {
                co_await sleep_for(k_reconnect_pause);
            }
        }
    }

    // Parses server-sent events from bytes that may be cut anywhere. Each event is an id and one line of data.
    void parse_events(std::string& line, std::string_view bytes) {
        for (std::size_t end = bytes.find('\n'); end != std::string_view::npos; end = bytes.find('\n')) {
            line += bytes.substr(0, end);
            bytes.remove_prefix(end + 1);
            if (line.starts_with("id:")) {
                m_next_event = trim(std::string_view(line).substr(3));
            } else if (line.starts_with("data:")) {
                m_last_event = m_next_event;
                const json::value document = parse_json(std::string_view(line).substr(5), "the service's event");
                apply_update(Fields(document, "job"));
            } else if (constexpr std::string_view comment = ": position "; line.starts_with(comment)) {
                show_position(std::string_view(line).substr(comment.size()));
            }
            line.clear();
        }
        line += bytes;
        if (line.size() > k_max_result_bytes + k_mib) {
            throw failure("the service sent an event larger than " + format_bytes(k_max_result_bytes));
        }
    }

    void show_position(std::string_view position) {
        if (m_is_in_queue) {
            m_progress = {Phase::other, fmt::format("waiting in the queue, at position {}", position)};
            m_observer.on_progress(m_progress);
        }
    }

    void apply_update(const Fields& job) {
        // The status is soon replaced, so the cause gets a line that stays.
        const std::vector<Fields> discarded = job.objects("discarded_runs");
        for (; m_discarded_runs < discarded.size(); ++m_discarded_runs) {
            m_observer.on_line(fmt::format("a run gave no score: {}", discarded[m_discarded_runs].text("reason")));
        }
        // A job gets another run if the service recalls the first while it is queued, or measures the job again.
        if (const std::optional<Fields> run = job.find_object("run")) {
            if (const std::optional<std::string> url = run->find<std::string>("html_url"); url && url != m_run_url) {
                m_run_url = *url;
                m_observer.on_run(run->get<std::uint64_t>("id"), *url);
            }
        }
        if (const json::value* result = job.raw("result")) {
            m_result = result_from_json(*result, "the service's result");
            return;
        }
        m_is_in_queue = job.text("phase") == name_of(Phase::accepted);
        if (const auto position = job.find<std::uint64_t>("position"); m_is_in_queue && position > 1U) {
            show_position(std::to_string(*position));
        } else {
            // The status is only displayed, so the service's own text serves even for a phase that this version lacks.
            m_progress = {Phase::other, job.text("status")};
            m_observer.on_progress(m_progress);
        }
    }

    Async<> cancel_and_follow() {
        // Only the answer to the submission tells which job is ours.
        if (m_path.empty()) {
            co_await open();
        }
        m_progress = {Phase::cancelling};
        m_observer.on_progress(m_progress);
        ServiceCall call{.request = {.method = "POST", .url = m_path + "/cancel"}};
        co_await m_service.send(call);
        co_await follow();
    }

    ServiceClient& m_service;
    ServiceCall m_first_call;
    JobObserver& m_observer;
    std::string m_path;
    std::string m_page_url;
    std::string m_label = "the job";
    Progress m_progress{Phase::other};
    std::string m_next_event;
    std::string m_last_event;
    bool m_is_in_queue = false;
    std::string m_run_url;
    std::size_t m_discarded_runs = 0;
    std::optional<Result> m_result;
};

}  // namespace

Async<RemoteResult> run_remote_job(ServiceClient& service, const PreparedJob& job, JobOptions options,
                                   JobObserver& observer, StopSignal& stop) {
    RemoteJob remote(service, submission_of(job, options), observer);
    co_return co_await remote.run(stop);
}

Async<RemoteResult> watch_remote_job(ServiceClient& service, std::string id, JobObserver& observer, StopSignal& stop) {
    ServiceCall lookup = co_await lookup_of(service, std::move(id));
    RemoteJob remote(service, std::move(lookup), observer);
    co_return co_await remote.watch(stop);
}

Async<CancelReport> cancel_remote_job(ServiceClient& service, std::string id, JobObserver& observer) {
    ServiceCall lookup = co_await lookup_of(service, std::move(id));
    RemoteJob remote(service, std::move(lookup), observer);
    co_await remote.open();
    co_return co_await remote.cancel();
}

Async<std::string> path_of_remote_job(ServiceClient& service, std::string name) {
    if (const std::optional<PageLink> page = parse_page_link(name)) {
        ServiceCall call{.request = {.url = "/v1/jobs?results=false&page=" + percent_encode(page->token)},
                         .retry_limit = k_lookup_retry_limit};
        const http::Response response = co_await service.send(call);
        const json::value document = parse_json(response.body, "the service's list of jobs");
        const std::vector<Fields> jobs = Fields(document, "answer").objects("jobs");
        if (jobs.empty()) {
            throw bad_input("the link leads to none of your jobs on this service",
                            "the job may have been deleted, or its link has expired");
        }
        name = jobs.front().get<std::string>("id");
    }
    if (name.empty() || name.find_first_not_of("0123456789abcdef-") != std::string::npos) {
        throw bad_input(fmt::format("'{}' is no job's id", name),
                        "give the id or the link that `kernelpad run --server` printed");
    }
    co_return "/v1/jobs/" + name;
}

}  // namespace kernelpad
