#pragma once

#include <deque>

#include "common/async/async.hpp"

namespace kernelpad::service {

// Decides how many jobs may wait in a backend's own queue, which is first come, first served. The window is
// `runs_ahead` jobs, plus as many as the runners have started recently. That keeps the runners busy, and leaves all
// other jobs in the FairQueue, where a new user can pass them.
class BackendWindow {
public:
    // With 0 the window has no limit.
    explicit BackendWindow(std::size_t runs_ahead) : m_runs_ahead(runs_ahead) {}

    void note_run_started() { m_recent_starts.push_back(steady_now()); }
    // Returns how many more jobs may be sent while `sent` jobs wait in the backend's queue.
    [[nodiscard]] std::size_t room(std::size_t sent);

private:
    std::size_t m_runs_ahead;
    std::deque<SteadyTime> m_recent_starts;
};

}  // namespace kernelpad::service
