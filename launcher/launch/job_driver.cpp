#include "launcher/launch/job_driver.hpp"

#include <fmt/format.h>

#include "common/base/limits.hpp"
#include "common/job/judge.hpp"
#include "common/job/labels.hpp"
#include "common/job/stages.hpp"
#include "launcher/artifacts/artifact_index.hpp"
#include "launcher/artifacts/artifact_reader.hpp"
#include "launcher/launch/cancellation.hpp"

namespace kernelpad {
namespace {

// A result waits this long for its extras: a profile that is uploaded after it, or the id of the workflow's job.
constexpr std::chrono::minutes k_wait_for_extras{10};
constexpr std::chrono::seconds k_withheld_result_pause{20};

// Returns the artifact of that name from the run's current attempt. Once the run is over, an earlier attempt's will do,
// since the new attempt may have run only another job of the workflow.
const Artifact* current_artifact(const RunFeed& feed, std::string_view name) {
    const Artifact* artifact = find_newest(feed.artifacts, name);
    const bool is_old = artifact != nullptr && feed.restarted_at && artifact->created_at < feed.restarted_at;
    return is_old && feed.state != RunState::completed ? nullptr : artifact;
}

// The job was started, so the failure is not bad input, whatever its cause. Only an outage keeps its kind.
ErrorKind failure_kind(const Error& cause) {
    return is_outage(cause) ? ErrorKind::unavailable : ErrorKind::failed;
}

// Takes one run from its start to its result.
class Driver {
public:
    enum class Ownership { owned, watched };

    Driver(Backend& backend, std::shared_ptr<RunFeed> feed, Ownership ownership, JobOptions options,
           JobObserver& observer, StopSignal& stop)
        : m_backend(backend),
          m_feed(std::move(feed)),
          m_ownership(ownership),
          m_options(options),
          m_observer(observer),
          m_stop(stop) {}

    // Returns when the result is listed. Jobs spend most of their time here, so this coroutine's frame is kept small.
    Async<> await_result() {
        std::optional<RunState> timed_state;
        SteadyTime deadline = k_never;
        std::chrono::seconds excused{};
        while (!m_stop.is_requested()) {
            report_progress();
            if (current_artifact(*m_feed, k_result_artifact) != nullptr) {
                co_return;
            }
            const bool is_overdue_unseen = m_options.is_resumable && m_feed->trouble && steady_now() >= deadline;
            if (m_feed->is_lost || is_overdue_unseen) {
                throw_unobserved();
            }
            if (timed_state != m_feed->state) {
                timed_state = m_feed->state;
                deadline = deadline_from_now();
            }
            if (deadline != k_never) {
                deadline += m_feed->held_up - std::exchange(excused, m_feed->held_up);
            }
            const bool is_overdue = steady_now() >= deadline;
            if (is_overdue &&
                (m_feed->state == RunState::completed || m_feed->seen_at >= deadline || m_feed->trouble)) {
                break;
            }
            // The feed may be stale, above all after a rate limit. A run is cancelled only once a new poll confirms it.
            m_feed->needs_poll = m_feed->needs_poll || is_overdue;
            co_await sleep_until(is_overdue ? k_never : deadline, &m_stop, &m_feed->changed);
        }
        co_await fail();
    }

    Async<Result> collect_result() {
        // Letting go of the feed stops the polling during the download.
        RunFeed last = *m_feed;
        m_feed.reset();
        Result result;
        if (!co_await run_until(store_result(fetch_result(last), result), k_never, &m_stop)) {
            throw Error(ErrorKind::interrupted,
                        fmt::format("{}; {} already has its result", m_options.stop_reason, last.label()),
                        watch_hint(last));
        }
        if (std::ranges::any_of(result.runs, [](const EvalResult& run) { return run.profile.has_value(); })) {
            co_await wait_for_late_profile(last, result);
        }
        result.workflow_run = last.workflow_run;
        result.artifacts = last.artifacts;
        const Artifact* profile = current_artifact(last, k_profile_artifact);
        fix_up_download_urls(result, std::span(profile, profile != nullptr ? 1 : 0));
        if (m_options.wants_job_id && result.workflow_run) {
            co_await run_until(add_job_id(result), steady_now() + k_wait_for_extras, &m_stop);
        }
        co_return result;
    }

private:
    // Throws the error for a stop, a missed deadline or a run without a result.
    Async<> fail() {
        if (m_feed->state == RunState::completed) {
            co_await run_until(fail_for_no_result(), k_never, &m_stop);
        }
        const Error reason = m_stop.is_requested() ? Error(ErrorKind::interrupted, std::string(m_options.stop_reason))
                                                   : missed_deadline();
        co_await give_up(reason);
    }

    [[nodiscard]] SteadyTime deadline_from_now() const {
        if (m_feed->state == RunState::completed) {
            return steady_now() + (m_feed->has_succeeded() ? m_backend.timeouts().late_result : Millis(0));
        }
        if (m_ownership == Ownership::watched) {
            return k_never;
        }
        return steady_now() + (m_feed->state == RunState::queued ? *m_options.queue_timeout - m_options.already_queued
                                                                 : Millis(*m_options.run_timeout));
    }

    [[nodiscard]] Error missed_deadline() const {
        const bool is_queued = m_feed->state == RunState::queued;
        const std::string limit = is_queued ? fmt::format("the queue timeout of {} s", m_options.queue_timeout->count())
                                            : fmt::format("the run timeout of {} s", m_options.run_timeout->count());
        if (m_feed->trouble) {
            return failure(
                fmt::format("could not observe the run when {} passed ({})", limit, m_feed->trouble->what()));
        }
        return is_queued ? missed_queue_timeout(*m_options.queue_timeout)
                         : failure("the job did not finish within " + limit);
    }

    void report_progress() {
        RunFeed& feed = *m_feed;
        if (!m_has_told_url && !feed.url.empty()) {
            m_has_told_url = true;
            m_observer.on_run(feed.id, feed.url);
        }
        for (const std::string& line : std::exchange(feed.output, {})) {
            m_observer.on_line(line);
        }
        if (feed.trouble && !feed.is_lost) {
            enter(Phase::unobserved, feed.trouble->what());
        } else if (m_has_told_url && feed.state != RunState::completed) {
            enter(feed.state == RunState::queued ? Phase::queued : Phase::running);
        }
    }

    void enter(Phase phase, std::string detail = {}) {
        const Progress next{phase, std::move(detail)};
        if (std::exchange(m_progress, next) != next) {
            m_observer.on_progress(next);
        }
    }

    [[nodiscard]] static std::string watch_hint(const RunFeed& feed) {
        return fmt::format("`kernelpad watch {}` picks it up again",
                           feed.url.empty() ? std::to_string(feed.id) : feed.url);
    }

    [[nodiscard]] std::string hint_with_watch(const Error& cause, const RunFeed& feed) const {
        if (m_ownership == Ownership::watched) {
            return cause.hint();
        }
        return cause.hint() + (cause.hint().empty() ? "" : "; ") + watch_hint(feed);
    }

    [[noreturn]] void throw_unobserved() const {
        const Error& cause = *m_feed->trouble;
        if (m_ownership == Ownership::watched && m_feed->url.empty()) {
            throw Error(cause);
        }
        throw Error(failure_kind(cause),
                    fmt::format("could not observe {}, which may still be going: {}", m_feed->label(), cause.what()),
                    hint_with_watch(cause, *m_feed));
    }

    Async<> give_up(Error reason) {
        if (m_ownership == Ownership::watched) {
            throw Error(ErrorKind::detached, fmt::format("stopped watching; {} goes on", m_feed->label()),
                        watch_hint(*m_feed));
        }
        const CancelReport report = co_await cancel_run(m_backend, m_feed, m_observer);
        if (m_options.is_resumable && report.is_outage) {
            throw Error(ErrorKind::unavailable, report.message);
        }
        std::string hint = report.hint.empty() ? reason.hint() : report.hint;
        if (current_artifact(*m_feed, k_result_artifact) != nullptr && m_feed->has_succeeded()) {
            hint = watch_hint(*m_feed);
        }
        throw Error(reason.kind(), fmt::format("{}; {}", reason.what(), report.message), hint);
    }

    Async<> fail_for_no_result() {
        std::string explanation;
        try {
            explanation = co_await m_backend.explain_end(m_feed->id);
        } catch (const Error& error) {
            explanation = fmt::format("no more is known: {}", error.what());
        }
        throw Error(m_feed->was_cancelled() ? ErrorKind::cancelled : ErrorKind::failed,
                    fmt::format("run {} ended as '{}' with no result: {}\n{}", m_feed->id, m_feed->conclusion,
                                m_feed->url, explanation),
                    m_feed->has_succeeded() ? "its workflow uploads no 'run-result', or that has expired" : "");
    }

    Async<Result> fetch_result(const RunFeed& feed) {
        enter(Phase::fetching_result);
        std::string text;
        try {
            text = co_await read_listed_result(feed);
        } catch (const Error& error) {
            throw Error(failure_kind(error),
                        fmt::format("could not fetch the result of {}: {}", feed.label(), error.what()),
                        hint_with_watch(error, feed));
        }
        const std::string what = fmt::format("the result.json of {}", feed.label());
        Result result;
        const std::function<void()> parse = [&] {
            const json::value document = parse_json(text, what);
            std::string().swap(text);
            result = result_from_json(document, what);
        };
        co_await in_background(parse);
        co_return result;
    }

    Async<std::string> read_listed_result(const RunFeed& feed) {
        const Artifact& artifact = require_artifact(feed.artifacts, k_result_artifact);
        const SteadyTime give_up_at = steady_now() + m_backend.timeouts().withheld_result;
        while (true) {
            try {
                ArtifactReader reader(artifact, m_backend.open_artifact(feed.id, artifact));
                co_return co_await reader.read_in_memory(std::string(k_result_member), k_max_result_bytes,
                                                         m_options.memory);
            } catch (const Declined& refusal) {
                if (!is_outage(refusal) || steady_now() >= give_up_at) {
                    throw;
                }
                enter(Phase::retrying, refusal.what());
            }
            co_await sleep_for(k_withheld_result_pause);
        }
    }

    // kernelbot's workflows upload the profile after the result. If the profile does not come, the result is still
    // returned.
    Async<> wait_for_late_profile(RunFeed& last, Result& result) {
        if (has_all_artifacts(last)) {
            co_return;
        }
        enter(Phase::awaiting_profile);
        m_feed = m_backend.follow(last.id);
        co_await run_until(wait_for_all_artifacts(), steady_now() + k_wait_for_extras, &m_stop);
        if (has_all_artifacts(*m_feed)) {
            last = *m_feed;
        } else {
            result.warnings.push_back(fmt::format("the profile had not been uploaded yet; {}", watch_hint(last)));
        }
        m_feed.reset();
    }

    Async<> wait_for_all_artifacts() {
        while (!has_all_artifacts(*m_feed) && !m_feed->is_lost) {
            co_await m_feed->changed.wait();
        }
    }

    [[nodiscard]] static bool has_all_artifacts(const RunFeed& feed) {
        return feed.state == RunState::completed || current_artifact(feed, k_profile_artifact) != nullptr;
    }

    Async<> add_job_id(Result& result) {
        try {
            result.workflow_run->job_id = co_await m_backend.find_job_id(result.workflow_run->id);
        } catch (const Error& error) {
            result.warnings.push_back(fmt::format("the job's id is unknown: {}", error.what()));
        }
    }

    Backend& m_backend;
    std::shared_ptr<RunFeed> m_feed;
    Ownership m_ownership;
    JobOptions m_options;
    JobObserver& m_observer;
    StopSignal& m_stop;
    bool m_has_told_url = false;
    Progress m_progress;
};

Result opened(Result result, std::string_view private_key) {
    if (result.sealed.empty()) {
        // A runner that could not read the job has no key either.
        if (result.success) {
            result.warnings.emplace_back(
                "the runner did not seal this private result, so its times are in the artifact; update the runner");
        }
        return result;
    }
    Result whole = open_result(result, private_key, "the sealed result");
    whole.workflow_run = std::move(result.workflow_run);
    whole.artifacts = std::move(result.artifacts);
    return whole;
}

// kernelbot's runner writes neither a label nor a score, and passes over what it does not know.
void complete_from_config(Result& result, const Config& config) {
    refuse_if_unheeded(result, config);
    label_result(result, config);
    if (!result.score_seconds && result.verdict == Verdict::passed) {
        result.score_seconds = score_of(result, config.ranking_by);
    }
    if (config.profile.after_benchmarks && result.verdict == Verdict::passed &&
        std::ranges::none_of(result.runs, &EvalResult::is_profile)) {
        result.warnings.emplace_back("the runner made no profile; kernelbot's makes one only in mode profile");
    }
    if (!config.emit.empty() && result.verdict == Verdict::passed &&
        find_newest(result.artifacts, k_build_artifact) == nullptr) {
        result.warnings.emplace_back("there is no artifact build-output; older runners and workflows make none");
    }
}

// A backend knows what became of a start that was stopped, but not why it was stopped.
Async<std::shared_ptr<RunFeed>> start_run(Backend& backend, const Job& job, std::string_view stop_reason,
                                          StopSignal& stop) {
    try {
        co_return co_await backend.start(job, stop);
    } catch (const Error& error) {
        if (error.kind() != ErrorKind::interrupted) {
            throw;
        }
        throw Error(error.kind(), fmt::format("{}; {}", stop_reason, error.what()), error.hint());
    }
}

Async<> collect_job_result(Driver& driver, const Job& job, std::unique_ptr<Result>& into) {
    Result result = co_await driver.collect_result();
    const std::function<void()> complete = [&] {
        if (!job.private_key.empty()) {
            result = opened(std::move(result), job.private_key);
        }
        complete_from_config(result, job.config);
        if (!result.submission) {
            result.submission = job.submission;
        }
    };
    co_await in_background(complete);
    into = std::make_unique<Result>(std::move(result));
}

}  // namespace

Error missed_queue_timeout(std::chrono::seconds timeout) {
    return failure(fmt::format("no runner took the job within the queue timeout of {} s", timeout.count()),
                   "check that a runner with the workflow's label is online, or allow a longer wait");
}

std::optional<std::chrono::seconds> checked_timeout(std::string_view name, std::optional<std::int64_t> seconds) {
    // GitHub ends every run by then.
    constexpr std::chrono::seconds longest = std::chrono::days(35);
    if (seconds && (*seconds < 1 || *seconds > longest.count())) {
        throw bad_input(fmt::format("{} must be from 1 to {} seconds", name, longest.count()));
    }
    return seconds ? std::optional(std::chrono::seconds(*seconds)) : std::nullopt;
}

Async<Result> run_job(Backend& backend, const Job& job, JobOptions options, JobObserver& observer, StopSignal& stop) {
    std::unique_ptr<Result> result;
    co_await run_job(backend, job, options, observer, stop, result);
    co_return std::move(*result);
}

Async<> run_job(Backend& backend, const Job& job, JobOptions options, JobObserver& observer, StopSignal& stop,
                std::unique_ptr<Result>& result) {
    options.queue_timeout = options.queue_timeout.value_or(k_default_queue_timeout);
    options.run_timeout = options.run_timeout.value_or(longest_job_time(job.config) + k_setup_allowance);
    observer.on_progress({Phase::starting});

    std::exception_ptr error;
    try {
        std::shared_ptr<RunFeed> feed = co_await start_run(backend, job, options.stop_reason, stop);
        Driver driver(backend, std::move(feed), Driver::Ownership::owned, options, observer, stop);
        co_await driver.await_result();
        co_await collect_job_result(driver, job, result);
    } catch (const Error&) {
        error = std::current_exception();
    }
    const std::optional<std::string> warning = co_await backend.finish(job);
    if (warning && error) {
        observer.on_line(*warning);
    } else if (warning) {
        result->warnings.push_back(*warning);
    }
    if (error) {
        std::rethrow_exception(error);
    }
}

Async<Result> watch_run(Backend& backend, RunId id, JobOptions options, JobObserver& observer, StopSignal& stop) {
    Driver driver(backend, backend.follow(id), Driver::Ownership::watched, options, observer, stop);
    co_await driver.await_result();
    co_return co_await driver.collect_result();
}

}  // namespace kernelpad
