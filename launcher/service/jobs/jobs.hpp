#pragma once

#include <map>
#include <memory>

#include "launcher/service/jobs/job_runner.hpp"
#include "launcher/service/jobs/submission.hpp"

namespace kernelpad::service {

// The numbers of unfinished jobs, indexed by JobState.
using JobCounts = std::array<std::size_t, 3>;

// Admits jobs, and runs a coroutine for each until it is finished.
class Jobs {
public:
    // `on_change` is called for each job that is new or resumed, and for each event that has been stored.
    Jobs(Executor executor, Store& store, const DataFolder& data, JobRunner& runner, const Options& options,
         LiveJob::OnStored on_change);

    // Resumes the jobs that the last process left unfinished. Call this once, before anything else.
    Async<> resume();

    // Returns once the job is on disk. If a job has the key already, it returns that one. Throws Declined.
    Async<StoredJob> submit(Submission submission, std::optional<std::string> idempotency_key);
    // Returns false, and does nothing, if the job is finished. Throws StoreFull if the request cannot be recorded.
    Async<bool> cancel(std::string id);
    // Cancels all unfinished jobs that match, and returns their number.
    Async<std::size_t> cancel_all(JobFilter filter);

    // Returns the job's position in its GPU's queue, from 1, or nothing once a runner has it.
    [[nodiscard]] std::optional<std::size_t> position_of(const std::string& id) const;

    // Returns a sentence for each queue whose jobs cannot be sent, or whose runs no runner takes.
    [[nodiscard]] std::vector<std::string> troubles() const;

    // Tells whether more than `known` events are stored. That is always true of a finished job.
    [[nodiscard]] bool has_new_events(const std::string& id, std::size_t known) const;
    // Returns when more than `known` events are stored, at the deadline, or on wake_event_streams().
    Async<> wait_for_event(std::string id, std::size_t known, SteadyTime deadline);
    void wake_event_streams();

    // Refuses new jobs, and returns when an exit would cut nothing short. Runs on GitHub go on without this process.
    Async<> drain() { return m_runner.drain(); }
    // Ends all waiting for events.
    void close();
    [[nodiscard]] bool is_draining() const { return m_runner.is_draining(); }
    [[nodiscard]] bool is_closed() const { return m_is_closed; }

    // The counts are by GPU, with local jobs under "".
    [[nodiscard]] std::map<std::string, JobCounts> count_unfinished() const;
    // The counts begin with the start of this process.
    [[nodiscard]] const std::map<Verdict, std::uint64_t>& count_finished() const { return m_finished; }
    [[nodiscard]] std::uint64_t count_discarded_runs() const { return m_shared.discarded_runs; }

    [[nodiscard]] Machines& machines() { return m_shared.machines; }

private:
    void check_room(const Submission& submission) const;
    Async<> cancel_together(std::vector<std::string> ids);
    void start(JobRecord record);
    Async<> keep_queues_current();
    Async<> recall(std::shared_ptr<LiveJob> job);
    Async<> run_to_end(std::shared_ptr<LiveJob> job);
    Async<> finish(LiveJob& job, std::unique_ptr<Result> result);

    Store& m_store;
    const DataFolder& m_data;
    JobRunner& m_runner;
    const Options& m_options;
    LiveJob::Shared m_shared;

    // The keys are the jobs' queue_name().
    std::map<std::string, FairQueue> m_queues;
    std::map<std::string, std::size_t> m_unfinished_by_user;
    std::map<std::string, std::shared_ptr<LiveJob>> m_live;
    // One job is admitted at a time, so that the limits hold.
    Semaphore m_admission{1};
    std::map<Verdict, std::uint64_t> m_finished;
    bool m_is_updating_queues = false;
    bool m_is_recalling = false;
    bool m_is_closed = false;
};

}  // namespace kernelpad::service
