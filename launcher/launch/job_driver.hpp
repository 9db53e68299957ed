#pragma once

#include <chrono>
#include <optional>
#include <string_view>

#include "common/async/memory_budget.hpp"
#include "launcher/launch/backend.hpp"

namespace kernelpad {

inline constexpr std::chrono::seconds k_default_queue_timeout = std::chrono::hours(1);
// A workflow gets this long for its steps around the runner. With a cold cache it has to build the runner first.
inline constexpr std::chrono::seconds k_setup_allowance = std::chrono::minutes(20);

struct JobOptions {
    // The default is k_default_queue_timeout, or a service's own.
    std::optional<std::chrono::seconds> queue_timeout;
    // This counts from the start of the run. The default is longest_job_time() plus k_setup_allowance.
    std::optional<std::chrono::seconds> run_timeout;
    // Finding the id of the workflow's job costs one more request.
    bool wants_job_id = false;
    // Set this if the caller tries again after an outage. An outage is then thrown as one, even if a deadline has
    // passed or the job is being cancelled.
    bool is_resumable = false;
    // This much of the queue timeout was spent before the start.
    Millis already_queued{};
    // If set, a large result waits for room in it.
    MemoryBudget::Reservation* memory = nullptr;
    // The error that follows a stop begins with these words.
    std::string_view stop_reason = "interrupted";
};

// Checks the value of the flag or field called `name`. Throws bad input.
[[nodiscard]] std::optional<std::chrono::seconds> checked_timeout(std::string_view name,
                                                                  std::optional<std::int64_t> seconds);

[[nodiscard]] Error missed_queue_timeout(std::chrono::seconds timeout);

// Starts the job, and returns its result with the artifacts and the links filled in. At a deadline or on `stop`, it
// cancels the run and throws. It also throws if the run ends with no result or cannot be observed.
Async<Result> run_job(Backend& backend, const Job& job, JobOptions options, JobObserver& observer, StopSignal& stop);

// This form is for the service. Thousands of jobs wait at once there, and none holds room for a result meanwhile.
Async<> run_job(Backend& backend, const Job& job, JobOptions options, JobObserver& observer, StopSignal& stop,
                std::unique_ptr<Result>& result);

// Follows a run that exists. It has no deadline and never cancels, so `stop` only ends the watching.
Async<Result> watch_run(Backend& backend, RunId id, JobOptions options, JobObserver& observer, StopSignal& stop);

}  // namespace kernelpad
