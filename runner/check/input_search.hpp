#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <span>

#include "common/job/exploration.hpp"
#include "runner/audit/sandboxed_session.hpp"
#include "runner/check/input_plan.hpp"

namespace kernelpad {

struct SearchLimits {
    // No input is begun after this much time.
    std::chrono::seconds total{};
    // One step may take this long on one of the task's own cases.
    std::chrono::seconds step{};
    // On a mixed case the submission gets this much longer than trusted code, in which it may compile.
    std::chrono::seconds submission_margin{};
};

// Starts a referee whose cases are the inputs. The last one has ended by then.
using StartSession = std::function<std::unique_ptr<Session>(const SessionLimits&)>;

// Calls the submission on each input that the task itself can pass. It stops at the first failure on one of the task's
// own cases, or after a few on mixed ones.
[[nodiscard]] Exploration search_inputs(std::span<const PlannedInput> inputs, const SearchLimits& limits,
                                        const StartSession& start_session);

}  // namespace kernelpad
