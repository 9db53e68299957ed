#include "launcher/service/jobs/queues.hpp"

namespace kernelpad::service {
namespace {

constexpr std::chrono::seconds k_runner_list_life{15};
// A token without the right will not have it soon, and each refusal counts against the rate limit.
constexpr std::chrono::minutes k_runner_refusal_life{10};
// The counts of jobs must not wait for GitHub.
constexpr std::chrono::seconds k_runner_list_patience{2};

}  // namespace

Async<json::object> Queues::status_of(const Gpu& gpu) {
    if (m_client != nullptr && gpu.runner) {
        co_await refresh_runners();
    }
    const auto [accepted, queued, running] = m_jobs.count_unfinished()[gpu.name];
    json::object status;
    status["runner"] = "GitHub";
    status["gpu"] = gpu.name;
    status["queued_jobs"] = accepted + queued;
    status["running_jobs"] = running;
    status["available_runners"] = json_or_null(count_idle_runners(gpu));
    status["status"] = m_client != nullptr ? "available" : "unavailable";
    status["error"] = m_client != nullptr ? json::value() : json::value("this service has no repository on GitHub");
    co_return status;
}

Async<> Queues::refresh_runners() {
    const Semaphore::Permit turn = co_await m_turn.acquire();
    if (steady_now() < m_fresh_until) {
        co_return;
    }
    m_runners.reset();
    bool is_refused = false;
    try {
        co_await run_until(store_result(github::list_runners(*m_client), m_runners),
                           steady_now() + k_runner_list_patience);
    } catch (const Error& error) {
        is_refused = !is_outage(error);
    }
    m_fresh_until = steady_now() + (is_refused ? k_runner_refusal_life : k_runner_list_life);
}

// Nothing if none is listed: an organisation's runners and idle autoscaled pools are not.
std::optional<std::size_t> Queues::count_idle_runners(const Gpu& gpu) const {
    std::optional<std::size_t> idle;
    if (m_runners && gpu.runner) {
        for (const github::SelfHostedRunner& runner : *m_runners) {
            if (runner.has_label(*gpu.runner)) {
                idle = idle.value_or(0) + (runner.is_online && !runner.is_busy ? 1 : 0);
            }
        }
    }
    return idle;
}

}  // namespace kernelpad::service
