#pragma once

#include <map>
#include <optional>
#include <string>

#include "common/async/async.hpp"

namespace kernelpad::service {

// Holds the jobs of one queue that could not be sent. They try again one at a time, so that a long queue does not use
// up the rate limit on refusals, and all go on as soon as any job has been sent.
class Outage {
public:
    void add(const std::string& job_id, std::string cause);
    void remove(const std::string& job_id) { m_jobs.erase(job_id); }
    void end();

    [[nodiscard]] bool holds(const std::string& job_id) const { return m_jobs.contains(job_id); }
    // Returns the latest cause, as long as any job is held.
    [[nodiscard]] std::optional<std::string> cause() const;

    // Returns when it is the job's turn to try again, which is between the two times. Returns sooner on the stop, and
    // when the outage ends.
    Async<> wait_for_turn(std::string job_id, SteadyTime earliest, SteadyTime latest, StopSignal* stop);

private:
    std::map<std::string, Wakeup> m_jobs;
    std::string m_cause;
    SteadyTime m_next_turn_at;
};

}  // namespace kernelpad::service
