#include "launcher/service/jobs/jobs.hpp"

#include <fmt/core.h>

#include "common/text/text.hpp"
#include "launcher/service/log.hpp"
#include "launcher/service/store/user_quota.hpp"

namespace kernelpad::service {
namespace {

// Results of this total size, as JSON, may be in memory at once. Each takes several times its size until it is stored.
constexpr std::uint64_t k_result_bytes_at_once = 24 * k_mib;
// At most one run is recalled with each update, since GitHub asks for a second between requests that change something.
constexpr std::chrono::seconds k_queue_update{1};
constexpr std::chrono::minutes k_pause_after_failed_recall{1};
constexpr std::chrono::minutes k_stall_to_report{10};

}  // namespace

Jobs::Jobs(Executor executor, Store& store, const DataFolder& data, JobRunner& runner, const Options& options,
           LiveJob::OnStored on_change)
    : m_store(store),
      m_data(data),
      m_runner(runner),
      m_options(options),
      m_shared{std::move(executor), store, std::move(on_change), MemoryBudget(k_result_bytes_at_once)} {}

Async<> Jobs::resume() {
    co_await m_shared.machines.load();
    const JobFilter filter{.is_unfinished = true};
    std::vector<StoredJob> unfinished = co_await m_store.list_jobs(filter);
    if (!unfinished.empty()) {
        log(fmt::format("unfinished jobs to take up: {}", unfinished.size()));
    }
    // Jobs that have a run come first, because a queue must count all its runs before it releases another job.
    std::ranges::sort(unfinished, {},
                      [](const StoredJob& job) { return std::pair(!job.record.start.run, job.sequence); });
    for (StoredJob& job : unfinished) {
        job.record.is_cancel_requested = job.record.is_cancel_requested || m_data.has_cancel_note(job.record.id);
        start(std::move(job.record));
    }
}

Async<StoredJob> Jobs::submit(Submission submission, std::optional<std::string> idempotency_key) {
    const Semaphore::Permit permit = co_await m_admission.acquire();
    std::optional<Idempotency> idempotency;
    std::optional<StoredJob> existing;
    if (idempotency_key) {
        // The user's name keeps one submitter's keys apart from another's. No key holds a line break.
        if (submission.record.is_from_submitter) {
            idempotency_key->insert(0, submission.record.user + "\n");
        }
        idempotency = {.key = *idempotency_key, .fingerprint = submission.fingerprint};
        // The key is looked up first, because the limits do not apply to a job that has been accepted already.
        existing = co_await m_store.find_job(JobKey::idempotency_key, *idempotency_key, WithResult::yes);
    }
    if (!existing) {
        check_room(submission);
        Owner owner = submission.record.owner();
        co_await require_byte_quota(m_store, m_options, std::move(owner), submission.config.size());
        existing = co_await m_store.add_job(submission.record, std::move(submission.config), std::move(idempotency));
    }
    if (existing && existing->fingerprint != submission.fingerprint) {
        throw Declined(Declined::Reason::conflict, "that Idempotency-Key has been used for a different request",
                       "use a new key for each job");
    }
    if (existing) {
        co_return *std::move(existing);
    }
    const JobRecord& record = submission.record;
    log(fmt::format("job {} accepted: {} on {}", record.id, name_of(record.mode),
                    record.is_local() ? "this machine" : record.gpu));
    start(record);
    co_return StoredJob{.record = record};
}

Async<bool> Jobs::cancel(std::string id) {
    if (!m_live.contains(id)) {
        co_return false;
    }
    std::vector<std::string> ids{std::move(id)};
    co_await cancel_together(std::move(ids));
    co_return true;
}

Async<std::size_t> Jobs::cancel_all(JobFilter filter) {
    filter.is_unfinished = true;
    const std::vector<StoredJob> matching = co_await m_store.list_jobs(std::move(filter));
    std::vector<std::string> ids;
    ids.reserve(matching.size());
    for (const StoredJob& job : matching) {
        ids.push_back(job.record.id);
    }
    co_await cancel_together(std::move(ids));
    co_return matching.size();
}

// The request is on disk before any job acts on it, so a caller who gets an error finds that job still running.
Async<> Jobs::cancel_together(std::vector<std::string> ids) {
    bool is_stored = false;
    try {
        co_await m_store.request_cancel(ids);
        is_stored = true;
    } catch (const Error& error) {
        log(fmt::format("a cancellation is noted in a file, since it cannot be stored: {}", error.what()));
    }
    // This loop never waits. Otherwise the end of one job could release the next one before that is cancelled.
    for (const std::string& id : ids) {
        if (const auto live = m_live.find(id); live != m_live.end()) {
            if (!is_stored) {
                m_data.note_cancel(id);
            }
            live->second->request_cancel();
        }
    }
}

std::optional<std::size_t> Jobs::position_of(const std::string& id) const {
    const auto live = m_live.find(id);
    return live != m_live.end() ? live->second->queue_entry().position() : std::nullopt;
}

std::vector<std::string> Jobs::troubles() const {
    std::vector<std::string> found;
    for (const auto& [name, queue] : m_queues) {
        const std::string jobs = name.empty() ? "local jobs" : "jobs for " + name;
        if (const std::optional<std::string> cause = m_runner.outage_of(name)) {
            found.push_back(fmt::format("{} cannot be started: {}", jobs, *cause));
        } else if (queue.time_stalled() >= k_stall_to_report) {
            found.push_back(fmt::format("no runner has taken any of the {} in {} min, and none of them is running",
                                        jobs, queue.time_stalled() / std::chrono::minutes(1)));
        }
    }
    return found;
}

bool Jobs::has_new_events(const std::string& id, std::size_t known) const {
    const auto live = m_live.find(id);
    return live == m_live.end() || live->second->stored_events() > known;
}

Async<> Jobs::wait_for_event(std::string id, std::size_t known, SteadyTime deadline) {
    if (!has_new_events(id, known) && !m_is_closed) {
        const std::shared_ptr<LiveJob> job = m_live.at(id);
        co_await job->changed().wait(deadline);
    }
}

void Jobs::close() {
    m_is_closed = true;
    wake_event_streams();
}

void Jobs::wake_event_streams() {
    for (const auto& [id, job] : m_live) {
        job->changed().notify();
    }
}

std::map<std::string, JobCounts> Jobs::count_unfinished() const {
    std::map<std::string, JobCounts> counts;
    for (const auto& [id, job] : m_live) {
        ++counts[job->record().queue_name()].at(static_cast<std::size_t>(job->present_state()));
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
    const auto own = m_unfinished_by_user.find(submission.record.user);
    require_job_quota(m_options, submission.record.owner(), own != m_unfinished_by_user.end() ? own->second : 0);
    // The config is written twice: to the write-ahead log, and from there to the database.
    m_data.require_room(2 * submission.config.size());
}

void Jobs::start(JobRecord record) {
    m_shared.on_stored(record);
    ++m_unfinished_by_user[record.user];
    // The local backend has no queue of its own that would have to be kept short.
    const std::optional<std::size_t> runs_ahead = record.is_local() ? 0 : m_options.runs_ahead;
    FairQueue& queue = m_queues.try_emplace(record.queue_name(), runs_ahead).first->second;
    auto job = std::make_shared<LiveJob>(m_shared, queue, std::move(record));
    m_live.emplace(job->record().id, job);
    spawn(m_shared.executor, run_to_end(std::move(job)));
    if (!std::exchange(m_is_updating_queues, true)) {
        spawn(m_shared.executor, keep_queues_current());
    }
}

Async<> Jobs::keep_queues_current() {
    while (!m_live.empty()) {
        co_await sleep_for(k_queue_update);
        for (auto& [name, queue] : m_queues) {
            queue.update();
            if (m_is_recalling || is_draining()) {
                continue;
            }
            if (const std::optional<std::string> id = queue.take_job_to_recall()) {
                m_is_recalling = true;
                spawn(m_shared.executor, recall(m_live.at(*id)));
            }
        }
    }
    m_is_updating_queues = false;
}

Async<> Jobs::recall(std::shared_ptr<LiveJob> job) {
    const bool has_worked = co_await m_runner.recall(*job);
    if (!has_worked) {
        co_await sleep_for(k_pause_after_failed_recall);
    }
    m_is_recalling = false;
}

Async<> Jobs::run_to_end(std::shared_ptr<LiveJob> job) {
    std::unique_ptr<Result> result = co_await m_runner.run(*job);
    co_await finish(*job, std::move(result));
}

Async<> Jobs::finish(LiveJob& job, std::unique_ptr<Result> result) {
    const JobRecord& record = job.record();
    const Verdict verdict = result->verdict;
    const std::string why = result->error.empty() ? "" : fmt::format(": {}", first_line(result->error));
    co_await job.finish(std::move(result), m_options.keep);
    m_data.remove_cancel_note(record.id);
    m_live.erase(record.id);
    if (--m_unfinished_by_user[record.user] == 0) {
        m_unfinished_by_user.erase(record.user);
    }
    ++m_finished[verdict];
    log(fmt::format("job {} finished as {}{}", record.id, name_of(verdict), why));
}

}  // namespace kernelpad::service
