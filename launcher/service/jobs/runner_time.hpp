#pragma once

#include <set>

#include "common/async/async.hpp"

namespace kernelpad::service {

// Counts the time that one user's jobs have had on the runners of one queue.
class RunnerTime {
public:
    void note_started(SteadyTime at) { m_starts.insert(at); }
    void note_ended(SteadyTime started_at);
    // Raises had() to `least`, so that a user cannot save up time by staying away.
    void raise_to(Millis least);

    // Returns the time of the finished jobs, and that of the running jobs so far.
    [[nodiscard]] Millis had() const { return total(Millis(0)); }
    // Returns what had() is expected to be once the running jobs, and `jobs` more, are finished.
    [[nodiscard]] Millis expected_after(std::size_t jobs) const;
    // A job is expected to take as long as the user's last one, or as one that has been running for longer.
    [[nodiscard]] Millis expected_per_job() const;

private:
    [[nodiscard]] Millis total(Millis least_per_running_job) const;

    Millis m_finished{};
    Millis m_last_job = std::chrono::minutes(1);
    // These are the starts of the running jobs.
    std::multiset<SteadyTime> m_starts;
};

}  // namespace kernelpad::service
