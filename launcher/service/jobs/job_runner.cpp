#include "launcher/service/jobs/job_runner.hpp"

#include <fmt/core.h>

#include "common/job/labels.hpp"
#include "common/text/text.hpp"
#include "launcher/service/log.hpp"

namespace kernelpad::service {
namespace {

// From this try on, the result is stored even if its profile cannot be fetched.
constexpr int k_most_tries_for_profile = 3;
// The pause after an outage grows with each try, up to k_longest_pause times the first.
constexpr std::chrono::seconds k_first_pause{16};
constexpr int k_longest_pause = 8;
// This is the `timeout-minutes` of the workflows.
constexpr std::chrono::hours k_longest_run{24};
constexpr std::string_view k_stop_reason = "cancelled on request";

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

}  // namespace

// One call of run_job(), and what the job holds meanwhile.
class JobRunner::Attempt {
public:
    Attempt(JobRunner& runner, LiveJob& live) : m_runner(runner), m_live(live), m_record(live.record()) {}
    Attempt(const Attempt&) = delete;
    Attempt& operator=(const Attempt&) = delete;
    ~Attempt() { set_busy(false); }

    Async<> run(int number, std::unique_ptr<Result>& result) {
        Backend& backend = require_backend();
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
        co_await m_runner.m_profiles.keep(m_record, backend, *result, number < k_most_tries_for_profile);
    }

private:
    [[nodiscard]] Backend& require_backend() const {
        const auto entry = m_runner.m_backends.find(m_record.backend);
        if (entry == m_runner.m_backends.end() || entry->second.refusal) {
            // This counts as an outage, because the next start may have the right settings again.
            throw Error(ErrorKind::unavailable,
                        fmt::format("the service was restarted without the {} backend", m_record.backend));
        }
        return *entry->second.backend;
    }

    Async<> wait_in_queue() {
        FairQueue::Entry& entry = m_live.queue_entry();
        if (m_record.start.run) {
            co_return;
        }
        if (entry.state() == FairQueue::State::outside) {
            entry.move_to(FairQueue::State::waiting);
        }
        co_await entry.wait(m_runner.queue_timeout_of(m_record), m_live.cancellation());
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
        const bool has_permit = co_await run_until(store_result(backend.acquire_permit(request), m_permit), k_never,
                                                   &m_live.cancellation());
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
        };
        co_await m_runner.m_parser.run(parse);
        m_job->gpu = known_gpu(m_runner.m_options.settings.gpus, m_record.gpu);
        m_job->key = m_record.id;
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
        }
        if (start != m_record.start) {
            co_await m_live.save_start(std::move(start));
        }
        if (m_live.queue_entry().state() == FairQueue::State::released) {
            m_live.queue_entry().move_to(FairQueue::State::sent);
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
    Semaphore::Permit m_permit;
    bool m_is_busy = false;
};

Async<std::unique_ptr<Result>> JobRunner::run(LiveJob& job) {
    // Outages are timed from the first failure. In a rush, the wait before that can be longer than the queue timeout.
    SteadyTime first_failure = k_never;
    for (int number = 1;; ++number) {
        std::unique_ptr<Result> result;
        try {
            Attempt attempt(*this, job);
            co_await attempt.run(number, result);
        } catch (const std::exception& error) {
            first_failure = std::min(first_failure, steady_now());
            result = handle_failure(job, error, first_failure);
        }
        if (result) {
            co_return result;
        }
        const Millis pause = k_first_pause * std::min(number, k_longest_pause);
        co_await sleep_until(steady_now() + pause, job.record().is_cancel_requested ? nullptr : &job.cancellation());
    }
}

std::unique_ptr<Result> JobRunner::handle_failure(LiveJob& job, const std::exception& error,
                                                  SteadyTime first_failure) const {
    const JobRecord& record = job.record();
    // A job that has a run keeps trying until that run must be over, if only to cancel it.
    const bool has_run = record.start.run.has_value();
    const SteadyTime give_up_at =
        first_failure + queue_timeout_of(record) + (has_run ? k_longest_run : std::chrono::hours(0));
    // A cancelled job is not over while a dispatch of it may yet turn into a run.
    const bool should_retry = record.is_cancel_requested && !has_run ? !record.start.sends.empty() : is_outage(error);
    if (!should_retry || steady_now() >= give_up_at) {
        return std::make_unique<Result>(result_of_failure(record, error));
    }
    log(fmt::format("job {} will try again: {}", record.id, error.what()));
    job.on_progress({Phase::retrying, error.what()});
    job.memory().release();
    // A job that cannot be sent leaves the queue until its next try, so that it holds up no other.
    if (!has_run) {
        job.queue_entry().move_to(FairQueue::State::outside);
    }
    return nullptr;
}

Async<> JobRunner::drain() {
    m_is_draining = true;
    while (m_busy > 0) {
        co_await m_less_busy.wait();
    }
}

}  // namespace kernelpad::service
