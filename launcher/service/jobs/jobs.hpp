#pragma once

#include <map>
#include <memory>

#include "launcher/service/jobs/job_runner.hpp"
#include "launcher/service/jobs/submission.hpp"

namespace kernelpad::service {

// Unfinished jobs, by JobState.
using JobCounts = std::array<std::size_t, 3>;

// Admits jobs, and keeps a coroutine going for each until it is finished.
class Jobs {
public:
    // `on_change` hears of each job that is new or resumed, and of each event that has been stored.
    Jobs(Executor executor, Store& store, const DataFolder& data, JobRunner& runner, const Options& options,
         LiveJob::OnStored on_change);

    // Once, first: takes up what the last process left unfinished.
    Async<> resume();

    // Returns once the job is on disk, or with the job that has the key already. Throws Declined.
    Async<StoredJob> submit(Submission submission, std::optional<std::string> idempotency_key);
    // Does nothing to a job that is finished. Returns whether it was not.
    // Throws StoreFull if the request would not outlast a restart.
    Async<bool> cancel(std::string id);
    // The same for all that match. Returns how many were not finished.
    Async<std::size_t> cancel_all(JobFilter filter);

    // Among those that wait for its GPU, from 1. Nothing once it has left.
    [[nodiscard]] std::optional<std::size_t> position_of(const std::string& id) const;

    // False if the job is not finished, and no more than `known` events are stored.
    [[nodiscard]] bool has_news(const std::string& id, std::size_t known) const;
    // Returns when more than `known` events are stored, at the deadline, or on wake_followers().
    Async<> wait_for_event(std::string id, std::size_t known, SteadyTime deadline);
    void wake_followers();

    // Refuses new jobs, and returns when leaving would cut nothing short. Runs that were handed over go on.
    Async<> drain() { return m_runner.drain(); }
    // Ends all waiting for events.
    void close();
    [[nodiscard]] bool is_draining() const { return m_runner.is_draining(); }
    [[nodiscard]] bool is_closed() const { return m_is_closed; }

    // By GPU. Local jobs stand under "".
    [[nodiscard]] std::map<std::string, JobCounts> count_unfinished() const;
    // Since the start of this process.
    [[nodiscard]] const std::map<Verdict, std::uint64_t>& count_finished() const { return m_finished; }

private:
    void check_room(const Submission& submission) const;
    Async<> cancel_together(std::vector<std::string> ids);
    void start(JobRecord record);
    Async<> see_through(std::shared_ptr<LiveJob> job);
    Async<> conclude(LiveJob& job, std::unique_ptr<Result> result);

    Store& m_store;
    const DataFolder& m_data;
    JobRunner& m_runner;
    const Options& m_options;
    LiveJob::Shared m_shared;

    // By GPU, with local jobs under "".
    std::map<std::string, Line> m_lines;
    std::map<std::string, std::size_t> m_unfinished_by_user;
    std::map<std::string, std::shared_ptr<LiveJob>> m_live;
    // One job is admitted at a time, so that the limits hold.
    Semaphore m_admission{1};
    std::map<Verdict, std::uint64_t> m_finished;
    bool m_is_closed = false;
};

}  // namespace kernelpad::service
