#include "launcher/service/jobs/runner_time.hpp"

#include <algorithm>

namespace kernelpad::service {
namespace {

// A quick run can start and end between two polls, but it has had a runner all the same.
constexpr Millis k_shortest_job = std::chrono::seconds(10);

Millis time_since(SteadyTime start) {
    return std::chrono::floor<Millis>(steady_now() - start);
}

}  // namespace

void RunnerTime::note_ended(SteadyTime started_at) {
    m_starts.erase(m_starts.find(started_at));
    m_last_job = std::max(time_since(started_at), k_shortest_job);
    m_finished += m_last_job;
}

void RunnerTime::raise_to(Millis least) {
    m_finished += std::max(least - had(), Millis(0));
}

Millis RunnerTime::expected_after(std::size_t jobs) const {
    return total(m_last_job) + (expected_per_job() * static_cast<Millis::rep>(jobs));
}

Millis RunnerTime::expected_per_job() const {
    return m_starts.empty() ? m_last_job : std::max(m_last_job, time_since(*m_starts.begin()));
}

Millis RunnerTime::total(Millis least_per_running_job) const {
    Millis sum = m_finished;
    for (const SteadyTime start : m_starts) {
        sum += std::max(time_since(start), least_per_running_job);
    }
    return sum;
}

}  // namespace kernelpad::service
