#include "launcher/service/jobs/backend_window.hpp"

#include <algorithm>

namespace kernelpad::service {
namespace {

// A start must count for longer than it takes to learn of the next one, or the runners would stand idle meanwhile.
constexpr std::chrono::seconds k_recent{15};

}  // namespace

std::size_t BackendWindow::room(std::size_t sent) {
    while (!m_recent_starts.empty() && m_recent_starts.front() + k_recent <= steady_now()) {
        m_recent_starts.pop_front();
    }
    const std::size_t size = m_runs_ahead + m_recent_starts.size();
    return m_runs_ahead == 0 ? SIZE_MAX : size - std::min(size, sent);
}

}  // namespace kernelpad::service
