#pragma once

#include "common/async/serial_thread.hpp"
#include "launcher/launch/job_driver.hpp"
#include "launcher/service/jobs/live_job.hpp"
#include "launcher/service/jobs/outage.hpp"
#include "launcher/service/share/profile_keeper.hpp"

namespace kernelpad::service {

// Takes each stored job to its result through run_job(), starting from the step that its record shows.
// A job that waits in the queue, or for its run, has no sources in memory.
class JobRunner {
public:
    JobRunner(Store& store, const Backends& backends, ProfileKeeper& profiles, const Options& options)
        : m_store(store), m_backends(backends), m_profiles(profiles), m_options(options) {}

    // Tries again after an outage, and after a ranked run whose machine was off. Any other failure becomes the job's
    // result.
    Async<std::unique_ptr<Result>> run(LiveJob& job);

    // Cancels the job's run if that is still queued, upon which run() sends the job again. Returns false after a
    // failure.
    Async<bool> recall(LiveJob& job);
    // Returns why the jobs of that queue cannot be sent, if that is so.
    [[nodiscard]] std::optional<std::string> outage_of(const std::string& queue_name) const;

    // Starts nothing more, and returns once every job that was started is handed over or finished.
    Async<> drain();
    [[nodiscard]] bool is_draining() const { return m_is_draining; }

private:
    class Attempt;
    struct Failures;

    [[nodiscard]] Backend& require_backend(const JobRecord& job) const;
    [[nodiscard]] Outage& outage_for(const JobRecord& job) { return m_outages[job.queue_name()]; }
    [[nodiscard]] std::chrono::seconds queue_timeout_of(const JobRecord& job) const {
        return job.queue_timeout.value_or(m_options.queue_timeout);
    }
    // Returns the result that the failure leads to, or null if the job is to be tried again.
    [[nodiscard]] std::unique_ptr<Result> handle_failure(LiveJob& job, const std::exception& error, Failures& failures);
    Async<> pause_after_failure(LiveJob& job, Failures& failures);

    Store& m_store;
    const Backends& m_backends;
    ProfileKeeper& m_profiles;
    const Options& m_options;

    // The keys are the names of the queues.
    std::map<std::string, Outage> m_outages;
    // Configs are parsed on one thread, so that jobs keep their order.
    SerialThread m_parser;

    bool m_is_draining = false;
    // This counts the attempts that a drain must wait for.
    std::size_t m_busy = 0;
    Wakeup m_less_busy;
};

}  // namespace kernelpad::service
