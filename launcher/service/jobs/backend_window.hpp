#pragma once

#include <deque>
#include <optional>

#include "common/async/async.hpp"

namespace kernelpad::service {

// Decides how many jobs may wait in a backend's own queue, which is first come, first served.
//
// Idle runners, and a pool that grows with its queue, need to see every job. A full pool gains nothing from that, and
// its jobs are better kept in the FairQueue, where another user can pass them. Only trying tells the cases apart. So
// the window has no limit until a run has waited long while the number of running jobs did not grow. The pool then
// counts as full, and the window holds just enough jobs to keep the runners busy.
class BackendWindow {
public:
    // What the queue's jobs are doing on the backend.
    struct Load {
        std::size_t queued = 0;
        std::size_t running = 0;
        // This is when the oldest of the queued runs was sent.
        SteadyTime oldest_sent_at;
    };

    // With a number, the window is always limited, to that many jobs plus the recent starts. With 0 it never is.
    explicit BackendWindow(std::optional<std::size_t> runs_ahead) : m_runs_ahead(runs_ahead) {}

    // Call this after each change of the load, and regularly as time passes.
    void update(const Load& load);
    void note_sent() { m_last_sent_at = steady_now(); }
    // Call this before the update that shows the run as running.
    void note_started(SteadyTime sent_at);
    // The runs that made the pool look full were stuck, and were not waiting for a free runner.
    void note_stuck_runs() { m_full_until = {}; }

    // Returns how many more jobs may be sent.
    [[nodiscard]] std::size_t room() const;
    // Returns how many queued runs keep a full pool busy.
    [[nodiscard]] std::size_t size() const;
    // Tells whether far more than that were sent before the pool turned out to be full.
    [[nodiscard]] bool is_overfull() const;
    // A run that is started within this time did not have to wait for a busy runner.
    [[nodiscard]] Millis prompt_start() const;
    // Returns for how long runs have been queued while none was running.
    [[nodiscard]] Millis time_stalled() const;

private:
    [[nodiscard]] bool is_pool_full() const { return !m_runs_ahead && steady_now() < m_full_until; }
    [[nodiscard]] bool is_extra_job_due() const;

    std::optional<std::size_t> m_runs_ahead;
    Load m_load;
    std::deque<SteadyTime> m_recent_starts;
    SteadyTime m_last_sent_at;
    SteadyTime m_last_start_at;
    SteadyTime m_last_busy_at;
    // This is how long the pool last took to start a run when it was idle.
    Millis m_startup_time{};

    // The pool's size is taken to be the most jobs that ran at once recently.
    std::size_t m_pool_size = 0;
    SteadyTime m_pool_size_seen_at;
    SteadyTime m_pool_grew_at;
    std::size_t m_pool_size_when_full = 0;
    SteadyTime m_full_until;
};

}  // namespace kernelpad::service
