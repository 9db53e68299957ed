#pragma once

#include <functional>
#include <memory>

#include "common/async/memory_budget.hpp"
#include "launcher/launch/backend.hpp"
#include "launcher/service/jobs/fair_queue.hpp"
#include "launcher/service/machines/machines.hpp"

namespace kernelpad::service {

// Holds the record of an unfinished job, and writes it to the store. Clients read from the store and not from here, so
// that nobody is told something that a crash could undo.
class LiveJob final : public JobObserver, public std::enable_shared_from_this<LiveJob> {
public:
    using OnStored = std::function<void(const JobRecord&)>;

    // All jobs share one of these, which outlives them.
    struct Shared {
        Executor executor;
        Store& store;
        // This is called when new events have reached the disk.
        OnStored on_stored;
        MemoryBudget result_memory;
        Machines machines{store};
        std::uint64_t discarded_runs = 0;
    };

    // The job takes its place in the order of arrival at once.
    LiveJob(Shared& shared, FairQueue& queue, JobRecord record);

    [[nodiscard]] const JobRecord& record() const { return m_record; }
    // The record's state never goes back, but this does while the job waits to be measured again.
    [[nodiscard]] JobState present_state() const;
    [[nodiscard]] std::size_t stored_events() const { return m_stored_events; }
    [[nodiscard]] Wakeup& changed() { return m_changed; }
    [[nodiscard]] StopSignal& cancellation() { return m_cancellation; }

    [[nodiscard]] FairQueue::Entry& queue_entry() { return m_queue_entry; }
    [[nodiscard]] MemoryBudget::Reservation& memory() { return m_memory; }

    // A local job waits for its runner in this process, so all the time since this one counts as queued.
    [[nodiscard]] SteadyTime live_since() const { return m_live_since; }

    // These two return at once, and the change is stored soon afterwards.
    void on_progress(const Progress& progress) override;
    void on_line(std::string_view line) override { on_progress({Phase::other, std::string(line)}); }

    // The caller has stored the request already.
    void request_cancel();

    // The backend is about to be asked for a run.
    void note_sent();
    // Returns whether the change is on disk.
    Async<bool> set_being_recalled(bool is_being_recalled);
    // The job's run has been cancelled by a recall, so the job waits to be sent again.
    void return_to_queue();

    // These three return once the change is on disk. While the disk is full, they keep trying.
    Async<> save_start(StartRecord start);
    // If the result's machine was clearly off, this drops the job's run and returns true. The job then waits again.
    Async<bool> discard_if_off(const Result& result);
    Async<> finish(std::unique_ptr<Result> result, std::chrono::seconds keep);

private:
    [[nodiscard]] Millis time_since_sent() const;
    [[nodiscard]] Progress measuring_again() const;
    bool add_event(JobState state, Progress progress);
    static Async<> save_later(std::shared_ptr<LiveJob> self, Millis delay);
    // If the write fails, this waits a moment and returns false.
    Async<bool> try_to_save(JobRecord record, std::shared_ptr<const StoredResult> result = nullptr,
                            std::shared_ptr<const MachineRun> run = nullptr);

    Shared& m_shared;
    JobRecord m_record;
    FairQueue::Entry m_queue_entry;
    MemoryBudget::Reservation m_memory;
    SteadyTime m_live_since = steady_now();
    std::size_t m_stored_events;
    bool m_is_finishing = false;
    bool m_has_logged_failure = false;
    Wakeup m_changed;
    StopSignal m_cancellation;
};

}  // namespace kernelpad::service
