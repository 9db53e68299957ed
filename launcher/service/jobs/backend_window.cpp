#include "launcher/service/jobs/backend_window.hpp"

#include <algorithm>

namespace kernelpad::service {
namespace {

constexpr std::size_t k_default_runs_ahead = 3;
// A start must count for longer than it takes to learn of the next one, or the runners would stand idle meanwhile.
constexpr std::chrono::seconds k_recent{15};
// A new pod usually takes its job within this time.
constexpr Millis k_usual_prompt_start = std::chrono::minutes(2);
// A pool that takes longer than this to start a run was more likely offline than starting up.
constexpr Millis k_longest_startup = std::chrono::minutes(5);
// A pool counts as full for this long after the last sign of it, since the short window itself hides the signs.
constexpr std::chrono::minutes k_full_for{30};
constexpr SteadyTime::duration k_longest_gap_between_extras = std::chrono::minutes(15);

}  // namespace

void BackendWindow::update(const Load& load) {
    const SteadyTime now = steady_now();
    while (!m_recent_starts.empty() && m_recent_starts.front() + k_recent <= now) {
        m_recent_starts.pop_front();
    }
    if (load.running > 0 || m_load.running > 0) {
        m_last_busy_at = now;
    }
    m_load = load;
    if (load.running >= m_pool_size || (!is_pool_full() && now >= m_pool_size_seen_at + prompt_start())) {
        m_pool_size = load.running;
        m_pool_size_seen_at = now;
    }
    if (load.queued > 0 && now >= std::max(load.oldest_sent_at, m_pool_grew_at) + prompt_start()) {
        m_pool_size_when_full = m_pool_size;
        m_full_until = now + k_full_for;
    }
}

void BackendWindow::note_started(SteadyTime sent_at) {
    const SteadyTime now = steady_now();
    m_recent_starts.push_back(now);
    m_last_start_at = now;
    if (m_load.running == 0 && m_last_busy_at <= sent_at) {
        m_startup_time = std::min(std::chrono::floor<Millis>(now - sent_at), k_longest_startup);
    }
    if (m_load.running >= m_pool_size) {
        m_pool_grew_at = now;
    }
    // A start can be seen before the end that made room for it, so only clear growth shows that the pool has room
    // again.
    if (m_pool_size_when_full == 0 || m_load.running > m_pool_size_when_full * 3 / 2) {
        m_full_until = {};
    }
}

std::size_t BackendWindow::room() const {
    if (m_runs_ahead ? *m_runs_ahead == 0 : !is_pool_full()) {
        return SIZE_MAX;
    }
    if (m_load.queued < size()) {
        return size() - m_load.queued;
    }
    return is_extra_job_due() ? 1 : 0;
}

std::size_t BackendWindow::size() const {
    const std::size_t idle_runners = m_runs_ahead ? 0 : m_pool_size - m_load.running;
    return m_runs_ahead.value_or(k_default_runs_ahead) + m_recent_starts.size() + idle_runners;
}

// The margin is one round of the pool and the extra job. Without it, runs would be recalled whenever size() dips.
bool BackendWindow::is_overfull() const {
    return is_pool_full() && m_pool_size > 0 && m_load.queued > size() + m_pool_size + 1;
}

Millis BackendWindow::prompt_start() const {
    return std::max(k_usual_prompt_start, m_startup_time * 3 / 2);
}

Millis BackendWindow::time_stalled() const {
    if (m_load.queued == 0 || m_load.running > 0) {
        return {};
    }
    return std::chrono::floor<Millis>(steady_now() - std::max(m_load.oldest_sent_at, m_last_busy_at));
}

// GitHub sometimes leaves a run queued for ever. If nothing starts, one more job is sent to show whether the runs that
// fill the window are stuck. The gaps between such jobs double, and a pool that is at work gets only one.
bool BackendWindow::is_extra_job_due() const {
    const SteadyTime now = steady_now();
    const SteadyTime::duration gap = std::min(m_last_sent_at - m_load.oldest_sent_at, k_longest_gap_between_extras);
    return now >= std::max(m_last_sent_at, m_last_start_at) + prompt_start() && now >= m_last_sent_at + gap &&
           (m_load.running == 0 || m_load.queued == size());
}

}  // namespace kernelpad::service
