#pragma once

#include <memory>
#include <string>

#include "launcher/launch/backend.hpp"

namespace kernelpad {

struct CancelReport {
    enum class Outcome { cancelled, already_over, unconfirmed };
    Outcome outcome = Outcome::unconfirmed;
    // The message is one sentence that names the run.
    std::string message;
    std::string hint;
    // This is true if the cancellation is unconfirmed because the backend could not be reached.
    bool is_outage = false;
};

// Cancels, then force-cancels, and waits each time to see the run end. Failure is an outcome, not an Error.
Async<CancelReport> cancel_run(Backend& backend, std::shared_ptr<RunFeed> feed, JobObserver& observer);

// Cancels a run that is known only by its id. Throws if there is no such run.
Async<CancelReport> cancel_run(Backend& backend, RunId id, JobObserver& observer);

}  // namespace kernelpad
