#include "launcher/backends/github/idle_runners.hpp"

#include "common/base/declined.hpp"

namespace kernelpad {

Async<std::optional<RunnerCounts>> IdleRunners::count(github::Client& client, std::string label) {
    using namespace std::chrono_literals;
    const Semaphore::Permit permit = co_await m_lock.acquire();
    if (steady_now() >= m_fresh_until) {
        m_runners.clear();
        Millis life = 15s;
        try {
            // The caller also wants the counts of jobs, which must not wait long for GitHub.
            co_await run_until(store_result(github::list_runners(client), m_runners), steady_now() + 2s);
        } catch (const Error& error) {
            // A token that lacks the permission will not have it soon, and each refusal counts against the rate limit.
            life = is_outage(error) ? life : 10min;
        }
        m_fresh_until = steady_now() + life;
    }
    RunnerCounts counts;
    for (const github::SelfHostedRunner& runner : m_runners) {
        if (runner.has_label(label)) {
            ++(!runner.is_online ? counts.offline : runner.is_busy ? counts.busy : counts.idle);
        }
    }
    co_return counts.idle + counts.busy + counts.offline > 0 ? std::optional(counts) : std::nullopt;
}

}  // namespace kernelpad
