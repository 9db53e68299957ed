#pragma once

#include <functional>
#include <memory>

#include "launcher/artifacts/memory_budget.hpp"
#include "launcher/launch/backend.hpp"
#include "launcher/service/jobs/line.hpp"
#include "launcher/service/store/store.hpp"

namespace kernelpad::service {

// The record of a job that is not finished, and the one writer of it. Readers ask the store, so that nobody is told
// what a crash could take back.
class LiveJob final : public JobObserver, public std::enable_shared_from_this<LiveJob> {
public:
    using OnStored = std::function<void(const JobRecord&)>;

    // What all jobs have in common. It outlives them.
    struct Shared {
        Executor executor;
        Store& store;
        // Hears of new events once they are on disk.
        OnStored on_stored;
        MemoryBudget result_memory;
    };

    // Takes its place in the line at once.
    LiveJob(Shared& shared, Line& line, JobRecord record);

    [[nodiscard]] const JobRecord& record() const { return m_record; }
    [[nodiscard]] std::size_t stored_events() const { return m_stored_events; }
    [[nodiscard]] Wakeup& changed() { return m_changed; }
    [[nodiscard]] StopSignal& cancellation() { return m_cancellation; }

    [[nodiscard]] Line::Place& place() { return m_place; }
    [[nodiscard]] MemoryBudget::Share& memory() { return m_memory; }

    // These are stored soon, or with the next change.
    void on_progress(const Progress& progress) override;
    void on_line(std::string_view line) override { on_progress({Phase::other, std::string(line)}); }

    // The caller has stored the request already.
    void request_cancel();

    // These return once it is on disk, however long the disk is full.
    Async<> save_start(StartRecord start);
    Async<> finish(std::unique_ptr<Result> result, std::chrono::seconds keep);

private:
    bool add_event(JobState state, Progress progress);
    static Async<> save_later(std::shared_ptr<LiveJob> self, Millis delay);
    // False, after a wait, if it failed.
    Async<bool> try_to_save(JobRecord record, std::shared_ptr<const StoredResult> result = nullptr);

    Shared& m_shared;
    JobRecord m_record;
    Line::Place m_place;
    MemoryBudget::Share m_memory;
    std::size_t m_stored_events;
    bool m_is_finishing = false;
    bool m_has_complained = false;
    Wakeup m_changed;
    StopSignal m_cancellation;
};

}  // namespace kernelpad::service
