#pragma once

#include <map>

#include "common/async/serial_thread.hpp"
#include "launcher/service/jobs/live_job.hpp"
#include "launcher/service/share/profile_keeper.hpp"

namespace kernelpad::service {

// Either is null if the service was started without it.
struct Backends {
    Backend* github = nullptr;
    Backend* local = nullptr;

    [[nodiscard]] Backend* find(const JobRecord& job) const { return job.is_local ? local : github; }
};

// Takes stored jobs to their results through run_job(), each from wherever its record says it had got to.
// A job that waits for its turn, or for its run, has no sources in memory.
class JobRunner {
public:
    JobRunner(Store& store, Backends backends, ProfileKeeper& profiles, const Options& options);

    // Sits out outages. Any other failure becomes the result.
    Async<Result> run(LiveJob& job);

    // Starts nothing more, and returns once no dispatch awaits its answer and no local job is running.
    Async<> drain();
    [[nodiscard]] bool is_draining() const { return m_is_draining; }

private:
    class Attempt;

    [[nodiscard]] std::chrono::seconds queue_timeout(const JobRecord& job) const;

    Store& m_store;
    Backends m_backends;
    ProfileKeeper& m_profiles;
    const Options& m_options;

    // By GPU, so that a broken workflow holds up no other.
    std::map<std::string, Semaphore> m_dispatch_turns;
    // Jobs that only have to find their runs again do not wait behind paced dispatches.
    Semaphore m_return_turns;
    Semaphore m_local_turns;
    // One thread, so that jobs keep their order.
    SerialThread m_parser;

    bool m_is_draining = false;
    // The attempts that a drain waits for.
    std::size_t m_busy = 0;
    Wakeup m_less_busy;
};

}  // namespace kernelpad::service
