#include "launcher/service/jobs/jobs.hpp"

#include <fmt/core.h>

#include "common/text/text.hpp"
#include "launcher/service/log.hpp"

namespace kernelpad::service {

Jobs::Jobs(Executor executor, Store& store, const DataFolder& data, JobRunner& runner, const Options& options,
           LiveJob::OnStored on_change)
    : m_executor(std::move(executor)),
      m_store(store),
      m_data(data),
      m_runner(runner),
      m_options(options),
      m_on_change(std::move(on_change)) {}

Async<> Jobs::resume() {
    std::vector<StoredJob> unfinished;
    for (const JobState state : {JobState::accepted, JobState::queued, JobState::running}) {
        const JobFilter filter{.state = state, .limit = INT32_MAX};
        std::vector<StoredJob> jobs = co_await m_store.list_jobs(filter);
        std::ranges::move(jobs, std::back_inserter(unfinished));
    }
    if (!unfinished.empty()) {
        log(fmt::format("unfinished jobs to take up: {}", unfinished.size()));
    }
    std::ranges::sort(unfinished, {}, &StoredJob::sequence);
    for (StoredJob& job : unfinished) {
        job.record.is_cancel_requested = job.record.is_cancel_requested || m_data.has_cancel_note(job.record.id);
        start(std::move(job.record));
    }
}

Async<StoredJob> Jobs::submit(Submission submission, std::optional<std::string> idempotency_key) {
    const Semaphore::Permit turn = co_await m_admission.acquire();
    std::optional<Idempotency> idempotency;
    std::optional<StoredJob> twin;
    if (idempotency_key) {
        idempotency = {.key = *idempotency_key, .fingerprint = submission.fingerprint};
        // Before the limits, which do not apply to a job that is here already.
        twin = co_await m_store.find_job(JobKey::idempotency_key, *idempotency_key, WithResult::yes);
    }
    if (!twin) {
        check_room(submission);
        twin = co_await m_store.add_job(submission.record, std::move(submission.config), std::move(idempotency));
    }
    if (twin && twin->fingerprint != submission.fingerprint) {
        throw Declined(Declined::Reason::conflict, "that Idempotency-Key has been used for a different request",
                       "use a new key for each job");
    }
    if (twin) {
        co_return *std::move(twin);
    }
    const JobRecord& record = submission.record;
    log(fmt::format("job {} accepted: {} on {}", record.id, name_of(record.mode),
                    record.is_local() ? "this machine" : record.gpu));
    start(record);
    co_return StoredJob{.record = record};
}

Async<bool> Jobs::cancel(std::string id) {
    const auto live = m_live.find(id);
    if (live == m_live.end()) {
        co_return false;
    }
    const std::shared_ptr<LiveJob> job = live->second;
    const bool is_stored = co_await job->request_cancel();
    if (!is_stored && m_live.contains(id)) {
        m_data.note_cancel(id);
    }
    co_return true;
}

Async<> Jobs::wait_for_event(std::string id, std::size_t known, SteadyTime deadline) {
    const auto live = m_live.find(id);
    const std::shared_ptr<LiveJob> job = live != m_live.end() ? live->second : nullptr;
    if (job && job->stored_events() <= known && !m_is_closed) {
        co_await job->changed().wait(deadline);
    }
}

void Jobs::close() {
    m_is_closed = true;
    for (const auto& [id, job] : m_live) {
        job->changed().notify();
    }
}

std::map<std::string, JobCounts> Jobs::count_unfinished() const {
    std::map<std::string, JobCounts> counts;
    for (const auto& [id, job] : m_live) {
        const JobRecord& record = job->record();
        ++counts[record.is_local() ? "" : record.gpu].at(static_cast<std::size_t>(record.state()));
    }
    return counts;
}

void Jobs::check_room(const Submission& submission) const {
    if (is_draining()) {
        throw Declined(Declined::Reason::stopping, "the service is stopping", "send the job again when it is back");
    }
    if (m_live.size() >= m_options.unfinished_jobs) {
        throw Declined(Declined::Reason::too_many,
                       fmt::format("{} jobs are waiting or running, which is the limit", m_live.size()),
                       "send the job again later");
    }
    // It is written twice: to the log, and from there to the database.
    m_data.require_room(2 * submission.config.size());
}

void Jobs::start(JobRecord record) {
    m_on_change(record);
    auto job = std::make_shared<LiveJob>(m_executor, m_store, std::move(record), m_on_change);
    m_live.emplace(job->record().id, job);
    spawn(m_executor, see_through(std::move(job)));
}

Async<> Jobs::see_through(std::shared_ptr<LiveJob> job) {
    Result result = co_await m_runner.run(*job);
    const Verdict verdict = result.verdict;
    const std::string why = result.error.empty() ? "" : fmt::format(": {}", first_line(result.error));
    co_await job->finish(std::move(result), m_options.keep);
    m_data.remove_cancel_note(job->record().id);
    m_live.erase(job->record().id);
    ++m_finished[verdict];
    log(fmt::format("job {} finished as {}{}", job->record().id, name_of(verdict), why));
}

}  // namespace kernelpad::service
