#include "launcher/service/jobs/job_runner.hpp"

#include <fmt/core.h>

#include "common/job/labels.hpp"
#include "common/job/task_digest.hpp"
#include "common/text/text.hpp"
#include "common/text/utf8.hpp"
#include "launcher/service/log.hpp"

namespace kernelpad::service {
namespace {

// From this try on, the result is stored even if its profile cannot be fetched.
constexpr int k_most_tries_for_profile = 3;
// The pause after a failure grows with each try, up to a multiple of the first. It stays short for a job that could not
// be sent, since such jobs take turns to try.
constexpr std::chrono::seconds k_first_pause{16};
constexpr int k_longest_pause = 8;
constexpr int k_longest_pause_unsent = 2;
// This is the `timeout-minutes` of the workflows.
constexpr std::chrono::hours k_longest_run{24};
constexpr std::string_view k_stop_reason = "cancelled on request";

// A cancelled job is not over while a dispatch of it may yet turn into a run.
bool is_seeking_run_to_cancel(const JobRecord& job) {
    return job.is_cancel_requested && !job.start.run && !job.start.sends.empty();
}

Result result_of_failure(const JobRecord& job, const std::exception& failure) {
    const auto* error = dynamic_cast<const Error*>(&failure);
    const bool is_cancelled = job.is_cancel_requested || (error != nullptr && error->kind() == ErrorKind::cancelled);
    std::string message = failure.what();
    if (job.mode == Mode::private_) {
        // The lines after the first come from the run's log, which must stay hidden for a private job.
        message.resize(first_line(message).size());
    }
    Result result{.error = std::move(message),
                  .verdict = is_cancelled ? Verdict::cancelled : Verdict::error,
                  .task = {.name = job.task, .mode = std::string(name_of(job.mode))}};
    if (error != nullptr) {
        result.hint = error->hint();
    }
    return result;
}

// It is made from nothing of the runs' results, so that none of their times can get out.
std::unique_ptr<Result> make_result_of_discarded_runs(const JobRecord& job) {
    const Error error = failure(
        fmt::format("there is no score, since none of {} runs had a machine of the usual speed; in the last, {}",
                    job.discarded_runs.size(), job.discarded_runs.back().reason()),
        "send the job again; the operator's page shows which machines are off");
    return std::make_unique<Result>(result_of_failure(job, error));
}

void warn_of_discarded_runs(const JobRecord& job, Result& result) {
    for (const DiscardedRun& run : job.discarded_runs) {
        result.warnings.push_back(fmt::format("run {} gave no score: {}", run.run, run.reason()));
    }
}

}  // namespace

// The history of one job's outages.
struct JobRunner::Failures {
    int count = 0;
    int count_with_run = 0;
    // Outages are timed from the first failure. In a rush, the wait before that can be longer than the queue timeout.
    SteadyTime first_at = k_never;
    SteadyTime give_up_at = k_never;
    bool was_pause_cut_short = false;
};

// One call of run_job(), and what the job holds meanwhile.
class JobRunner::Attempt {
public:
    Attempt(JobRunner& runner, LiveJob& live) : m_runner(runner), m_live(live), m_record(live.record()) {}
    Attempt(const Attempt&) = delete;
    Attempt& operator=(const Attempt&) = delete;
    ~Attempt() { set_busy(false); }

    // Returns false, with no result, if the run was discarded.
    Async<bool> run(const Failures& failures, std::unique_ptr<Result>& result) {
        Backend& backend = m_runner.require_backend(m_record);
        co_await wait_in_queue();
        co_await acquire_permit(backend);
        co_await load();
        const JobOptions options{.queue_timeout = m_runner.queue_timeout_of(m_record),
                                 .run_timeout = m_record.run_timeout,
                                 .wants_job_id = m_record.wants_job_id,
                                 .is_resumable = true,
                                 .already_queued = m_live.queue_entry().time_blocked(),
                                 .memory = &m_live.memory(),
                                 .stop_reason = k_stop_reason};
        co_await run_job(backend, *m_job, options, m_live, m_live.cancellation(), result);
        if (result->task.sha256.empty()) {
            result->task.sha256 = m_task_digest;
        }
        const RunId run = m_record.start.run.value();
        const bool is_discarded = co_await m_live.discard_if_off(*result);
        if (is_discarded) {
            result.reset();
            m_live.memory().release();
            co_await remove_discarded_run(backend, run);
            co_return false;
        }
        const bool may_retry = failures.count_with_run + 1 < k_most_tries_for_profile;
        co_await m_runner.m_profiles.keep(m_record, backend, *result, may_retry);
        co_return true;
    }

private:
    // Deleting the job removes only its last run. One that stays behind expires in time.
    static Async<> remove_discarded_run(Backend& backend, RunId run) {
        try {
            co_await backend.remove_run(run);
        } catch (const std::runtime_error& error) {
            log(fmt::format("run {} could not be removed: {}", run, error.what()));
        }
    }

    // On GitHub, a job can also wait for the pace of dispatches, which says nothing about the runners. Here it cannot.
    [[nodiscard]] SteadyTime local_queue_deadline() const {
        const bool has_deadline = m_record.is_local() && !m_record.start.run;
        return has_deadline ? m_live.live_since() + m_runner.queue_timeout_of(m_record) : k_never;
    }

    // A job tells of its last failure only while it is finding out whether that is over.
    void drop_old_trouble() {
        Outage& outage = m_runner.outage_for(m_record);
        if (m_live.queue_entry().state() == FairQueue::State::waiting || m_record.is_cancel_requested) {
            outage.remove(m_record.id);
        }
        if (!outage.holds(m_record.id)) {
            m_live.on_progress({is_seeking_run_to_cancel(m_record) ? Phase::cancelling : Phase::accepted});
        }
    }

    Async<> wait_in_queue() {
        FairQueue::Entry& entry = m_live.queue_entry();
        if (m_record.start.run) {
            co_return;
        }
        if (entry.state() == FairQueue::State::outside) {
            entry.move_to(FairQueue::State::waiting);
        }
        drop_old_trouble();
        co_await entry.wait(m_runner.queue_timeout_of(m_record), local_queue_deadline(), m_live.cancellation());
        if (!m_record.start.sends.empty()) {
            // An earlier dispatch may have started a run. The search for it can take minutes, so it does not wait in
            // the queue.
            entry.move_to(FairQueue::State::sent);
        } else if (entry.state() == FairQueue::State::waiting && !m_record.is_cancel_requested) {
            throw missed_queue_timeout(m_runner.queue_timeout_of(m_record));
        }
    }

    Async<> acquire_permit(Backend& backend) {
        const PermitRequest request{m_record.gpu, m_record.config_bytes, m_record.start.run.has_value()};
        const bool has_permit = co_await run_until(store_result(backend.acquire_permit(request), m_permit),
                                                   local_queue_deadline(), &m_live.cancellation());
        if (!has_permit && !m_record.is_cancel_requested) {
            throw missed_queue_timeout(m_runner.queue_timeout_of(m_record));
        }
        // A cancelled job needs no permit. It goes on only if there may be a run to stop.
        if (!has_permit && m_record.start == StartRecord()) {
            throw Error(ErrorKind::interrupted, fmt::format("{}; nothing was started", k_stop_reason));
        }
    }

    Async<> load() {
        const std::string config = co_await m_runner.m_store.read_config(m_record.id);
        m_job = std::make_unique<Job>();
        const std::function<void()> parse = [&] {
            m_job->config = config_from_json(parse_json(config, "the config", ErrorKind::failed, JsonDialect::python));
            m_job->submission = submission_label(m_job->config);
            m_task_digest = m_job->config.batch || !m_job->config.variants.empty() ? "" : task_digest(m_job->config);
        };
        co_await m_runner.m_parser.run(parse);
        m_job->gpu = known_gpu(m_runner.m_options.settings.gpus, m_record.gpu);
        // A run that was recalled or discarded keeps its title, so each run of a job needs a key of its own.
        const std::uint64_t earlier_runs = m_record.recalls + m_record.discarded_runs.size();
        m_job->key = earlier_runs == 0 ? m_record.id : fmt::format("{}-{}", m_record.id, earlier_runs + 1);
        m_job->queue_deadline = local_queue_deadline();
        m_job->set_result_key(m_record.private_key);
        m_job->earlier = m_record.start;
        m_job->save_start = std::bind_front(&Attempt::save_start, this);
    }

    Async<> save_start(StartStep step, StartRecord start) {
        if (step == StartStep::about_to_start) {
            set_busy(!m_runner.m_is_draining);
            if (m_runner.m_is_draining) {
                // The service is stopping, so the next process will send this job.
                co_await sleep_until(k_never);
            }
            m_live.note_sent();
        }
        if (start != m_record.start) {
            co_await m_live.save_start(std::move(start));
        }
        if (m_record.start.run && !m_job->earlier.run) {
            m_runner.outage_for(m_record).end();
        }
        if (step == StartStep::handed_over) {
            if (m_record.start.run != m_job->earlier.run) {
                log(fmt::format("job {} is run {}", m_record.id, *m_record.start.run));
            }
            forget_inputs(m_job->config);
            m_permit.reset();
            set_busy(false);
        }
    }

    void set_busy(bool is_busy) {
        if (std::exchange(m_is_busy, is_busy) != is_busy) {
            is_busy ? ++m_runner.m_busy : --m_runner.m_busy;
            m_runner.m_less_busy.notify();
        }
    }

    JobRunner& m_runner;
    LiveJob& m_live;
    const JobRecord& m_record;
    std::unique_ptr<Job> m_job;
    // An older runner gives none, and by then the sources have been freed.
    std::string m_task_digest;
    Semaphore::Permit m_permit;
    bool m_is_busy = false;
};

Async<std::unique_ptr<Result>> JobRunner::run(LiveJob& job) {
    const JobRecord& record = job.record();
    Failures failures;
    while (record.discarded_runs.size() < k_most_measurements) {
        std::unique_ptr<Result> result;
        try {
            Attempt attempt(*this, job);
            const bool is_kept = co_await attempt.run(failures, result);
            if (!is_kept) {
                failures = {};
                continue;
            }
        } catch (const std::exception& error) {
            result = handle_failure(job, error, failures);
        }
        if (!result) {
            co_await pause_after_failure(job, failures);
        } else if (result->verdict == Verdict::cancelled && record.is_being_recalled && !record.is_cancel_requested) {
            log(fmt::format("job {} waits again, since its run {} was recalled", record.id, *record.start.run));
            job.memory().release();
            job.return_to_queue();
            failures = {};
        } else {
            outage_for(record).remove(record.id);
            warn_of_discarded_runs(record, *result);
            co_return result;
        }
    }
    co_return make_result_of_discarded_runs(record);
}

std::unique_ptr<Result> JobRunner::handle_failure(LiveJob& job, const std::exception& error, Failures& failures) {
    const JobRecord& record = job.record();
    const bool has_run = record.start.run.has_value();
    const bool should_retry =
        record.is_cancel_requested && !has_run ? is_seeking_run_to_cancel(record) : is_outage(error);
    failures.first_at = std::min(failures.first_at, steady_now());
    // A job that has a run keeps trying until that run must be over, if only to cancel it.
    failures.give_up_at = failures.first_at + queue_timeout_of(record) +
                          (has_run || is_seeking_run_to_cancel(record) ? k_longest_run : std::chrono::hours(0));
    if (!should_retry || steady_now() >= failures.give_up_at) {
        return std::make_unique<Result>(result_of_failure(record, error));
    }
    ++failures.count;
    log(fmt::format("job {} will try again: {}", record.id, error.what()));
    job.on_progress({Phase::retrying, error.what()});
    job.memory().release();
    if (has_run) {
        ++failures.count_with_run;
        return nullptr;
    }
    // A job that cannot be sent leaves the queue until its next try, so that it holds up no other.
    job.queue_entry().move_to(FairQueue::State::outside);
    if (!record.is_cancel_requested) {
        outage_for(record).add(record.id, printable_line(first_line(error.what())));
    }
    return nullptr;
}

Async<> JobRunner::pause_after_failure(LiveJob& job, Failures& failures) {
    const JobRecord& record = job.record();
    StopSignal* stop = record.is_cancel_requested ? nullptr : &job.cancellation();
    const int longest = record.start.run ? k_longest_pause : k_longest_pause_unsent;
    const SteadyTime until = steady_now() + (k_first_pause * std::min(failures.count, longest));
    Outage& outage = outage_for(record);
    // A job that fails although others are sent has a trouble of its own, and must not try again after each of them.
    if (!outage.holds(record.id) || failures.was_pause_cut_short) {
        co_await sleep_until(until, stop);
    }
    co_await outage.wait_for_turn(record.id, until, failures.give_up_at, stop);
    failures.was_pause_cut_short = !outage.holds(record.id);
}

Async<bool> JobRunner::recall(LiveJob& job) {
    const JobRecord& record = job.record();
    const std::optional<RunId> run = record.start.run;
    if (!run || record.is_cancel_requested) {
        co_return true;
    }
    // The recall is stored first. Otherwise, after a crash, the cancelled run would end the job.
    const bool was_recalled_before = record.is_being_recalled;
    const bool is_stored = co_await job.set_being_recalled(true);
    if (!is_stored) {
        co_return false;
    }
    try {
        const bool is_accepted = co_await require_backend(record).cancel_if_queued(*run);
        if (!is_accepted && !was_recalled_before && record.start.run == run) {
            co_await job.set_being_recalled(false);
        }
        co_return true;
    } catch (const Error& error) {
        log(fmt::format("run {} of job {} could not be recalled: {}", *run, record.id, error.what()));
    }
    co_return false;
}

std::optional<std::string> JobRunner::outage_of(const std::string& queue_name) const {
    const auto outage = m_outages.find(queue_name);
    return outage != m_outages.end() ? outage->second.cause() : std::nullopt;
}

Backend& JobRunner::require_backend(const JobRecord& job) const {
    const auto entry = m_backends.find(job.backend);
    if (entry == m_backends.end() || entry->second.refusal) {
        // This counts as an outage, because the next start may have the right settings again.
        throw Error(ErrorKind::unavailable,
                    fmt::format("the service was restarted without the {} backend", job.backend));
    }
    return *entry->second.backend;
}

Async<> JobRunner::drain() {
    m_is_draining = true;
    while (m_busy > 0) {
        co_await m_less_busy.wait();
    }
}

}  // namespace kernelpad::service
