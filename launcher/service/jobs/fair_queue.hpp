#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "launcher/service/jobs/backend_window.hpp"
#include "launcher/service/jobs/runner_time.hpp"

namespace kernelpad::service {

// The jobs of one GPU. A job is released when the BackendWindow has room for it. The next one is the oldest job of the
// user who has had the least time on the runners, counting what their jobs under way are expected to take.
class FairQueue {
    struct User;

public:
    enum class State {
        outside,    // The job's run is over, or the job pauses between two tries.
        waiting,    // The job waits to be released.
        released,   // The job may be sent, and has not been sent yet.
        sent,       // The job is in the backend's queue, or may be.
        set_aside,  // The job's run is stuck or is being recalled, so it takes no room in the window.
        running,    // A runner has the job.
    };

    // One job's place in the queue. It lasts from the job's arrival to its end, so a retry keeps the order of arrival.
    class Entry {
    public:
        Entry(FairQueue& queue, const std::string& user, const std::string& job_id);
        Entry(const Entry&) = delete;
        Entry& operator=(const Entry&) = delete;
        ~Entry();

        [[nodiscard]] State state() const { return m_state; }
        // `since` is when the job really reached that state.
        void move_to(State state, SteadyTime since = steady_now());
        void note_sent();
        // Does nothing unless the job was waiting for a runner on the backend.
        void note_started();
        // The job's run, which had waited for `time_queued`, has been cancelled. The job waits here again.
        void note_recalled(Millis time_queued);
        // The job's run is over and gave no score. The job waits here again, with its whole queue timeout.
        void note_discarded();

        // Returns when the job is released, on the stop, at the deadline, or when time_blocked() reaches `timeout`.
        Async<> wait(Millis timeout, SteadyTime deadline, StopSignal& stop);
        // Returns how long the job has waited for a runner before its present run: here while the window was full, and
        // in runs that were recalled. A wait for the pace of dispatches does not count.
        [[nodiscard]] Millis time_blocked() const;
        // Returns 1 for the next job to get a runner, and nothing for a job that has one or whose run is set aside.
        [[nodiscard]] std::optional<std::size_t> position() const;

    private:
        friend FairQueue;

        FairQueue& m_queue;
        User& m_user;
        const std::string& m_job_id;
        std::uint64_t m_arrival;
        State m_state = State::outside;
        SteadyTime m_since;
        // The queue's time_full() is subtracted from this when the job begins to wait, and added when it stops.
        Millis m_time_blocked{};
        Wakeup m_released;
    };

    explicit FairQueue(std::optional<std::size_t> runs_ahead) : m_window(runs_ahead) {}

    // Call this about once a second while there are jobs, and once more after the last.
    void update();
    // Returns the id of a job whose queued run should be cancelled, so that the job can be sent again. Such a run is
    // stuck, or was sent before the pool turned out to be full and now keeps another user waiting.
    [[nodiscard]] std::optional<std::string> take_job_to_recall();
    [[nodiscard]] Millis time_stalled() const { return m_window.time_stalled(); }

private:
    struct User {
        // The waiting jobs are in the order of their arrival.
        std::deque<Entry*> waiting;
        // This counts the jobs that are released or sent.
        std::size_t ahead = 0;
        std::size_t entries = 0;
        RunnerTime time;

        [[nodiscard]] bool wants_runner() const { return !waiting.empty() || ahead > 0; }
        // Waiting jobs are released in the order of their ranks, lowest first.
        [[nodiscard]] std::pair<Millis, std::uint64_t> rank_of(std::size_t index) const;
        [[nodiscard]] std::size_t count_ranked_below(std::pair<Millis, std::uint64_t> rank) const;
    };
    struct PromptStart {
        SteadyTime sent_at;
        SteadyTime seen_at;
    };
    // The keys are each entry's m_since and m_arrival.
    using EntriesByAge = std::map<std::pair<SteadyTime, std::uint64_t>, Entry*>;

    void change_state(Entry& entry, State state, SteadyTime since);
    void enter(Entry& entry);
    void leave(Entry& entry);
    void release_next();
    void set_aside_passed_runs();
    [[nodiscard]] Entry* find_run_out_of_turn() const;
    // Returns the total time for which the window has been full.
    [[nodiscard]] Millis time_full() const;

    BackendWindow m_window;
    std::uint64_t m_arrivals = 0;
    std::map<std::string, User> m_users;
    // A user who begins to wait counts as having had at least this much time, the least of those who wait already.
    Millis m_least_time{};
    std::vector<Entry*> m_released;
    EntriesByAge m_sent;
    EntriesByAge m_set_aside;
    std::size_t m_waiting = 0;
    std::size_t m_running = 0;
    // This start has not been compared with the queued runs yet.
    std::optional<PromptStart> m_prompt_start;
    // This is when a run that had been set aside last started.
    SteadyTime m_last_late_start_at;
    bool m_is_recalling = false;
    Millis m_time_full{};
    std::optional<SteadyTime> m_full_since;
};

}  // namespace kernelpad::service
