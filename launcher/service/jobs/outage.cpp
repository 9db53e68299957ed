#include "launcher/service/jobs/outage.hpp"

#include <algorithm>

namespace kernelpad::service {
namespace {

constexpr std::chrono::seconds k_between_turns{8};

}  // namespace

void Outage::add(const std::string& job_id, std::string cause) {
    m_jobs.try_emplace(job_id);
    m_cause = std::move(cause);
}

void Outage::end() {
    for (auto& [id, wakeup] : m_jobs) {
        wakeup.notify();
    }
    m_jobs.clear();
}

std::optional<std::string> Outage::cause() const {
    return m_jobs.empty() ? std::nullopt : std::optional(m_cause);
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): a coroutine owns its arguments
Async<> Outage::wait_for_turn(std::string job_id, SteadyTime earliest, SteadyTime latest, StopSignal* stop) {
    while (holds(job_id) && (stop == nullptr || !stop->is_requested())) {
        const SteadyTime turn_at = std::min(std::max(earliest, m_next_turn_at), latest);
        if (steady_now() >= turn_at) {
            m_next_turn_at = steady_now() + k_between_turns;
            co_return;
        }
        co_await sleep_until(turn_at, stop, &m_jobs.at(job_id));
    }
}

}  // namespace kernelpad::service
