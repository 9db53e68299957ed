#pragma once

#include <chrono>
#include <optional>
#include <string_view>

#include "launcher/artifacts/memory_budget.hpp"
#include "launcher/launch/backend.hpp"

namespace kernelpad {

inline constexpr std::chrono::seconds k_default_queue_timeout = std::chrono::hours(1);
// For what a workflow does around the runner: on a machine with a cold cache it builds the runner first.
inline constexpr std::chrono::seconds k_setup_allowance = std::chrono::minutes(20);

struct JobOptions {
    // By default k_default_queue_timeout, or a service's own.
    std::optional<std::chrono::seconds> queue_timeout;
    // From the start of the run. By default longest_job_time() and k_setup_allowance.
    std::optional<std::chrono::seconds> run_timeout;
    // Costs a request.
    bool wants_job_id = false;
    // The caller tries again after an outage. So one is thrown as such, even over a deadline or a cancellation.
    bool is_resumable = false;
    // The part of the queue timeout that was spent before the start.
    Millis already_queued{};
    // If set, a large result waits for room in it.
    MemoryBudget::Share* memory = nullptr;
    // The error that follows a stop begins with these words.
    std::string_view stop_reason = "interrupted";
};

// For a flag or a field of that name. Throws bad input.
[[nodiscard]] std::optional<std::chrono::seconds> checked_timeout(std::string_view name,
                                                                  std::optional<std::int64_t> seconds);

[[nodiscard]] Error missed_queue_timeout(std::chrono::seconds timeout);

// Starts the job and returns its result with the index and the links filled in. On a deadline or `stop` it cancels
// the run and throws. It throws too if the run ends with no result or cannot be observed, and says which.
Async<Result> run_job(Backend& backend, const Job& job, JobOptions options, JobObserver& observer, StopSignal& stop);

// The same, for thousands at once: no waiting frame holds a result of its own.
Async<> run_job(Backend& backend, const Job& job, JobOptions options, JobObserver& observer, StopSignal& stop,
                std::unique_ptr<Result>& result);

// The same for a run that exists. It has no deadline and never cancels: `stop` only ends the watching.
Async<Result> watch_run(Backend& backend, RunId id, JobOptions options, JobObserver& observer, StopSignal& stop);

}  // namespace kernelpad
