#pragma once

#include <functional>
#include <optional>
#include <string>

// The referee's times leave room, most of all for a kernel that is short or bound by memory. A submission that scales
// or invents its times could use that room, so the harness times it once more with a known delay in each call. An
// honest time cannot be less than the delay, however noisy the machine is.
//
// This vouches for nothing, since a submission can notice the delay and be honest meanwhile. It can only refute.
namespace kernelpad {

struct Delay {
    double ns = 0;
    // It is a wait on the GPU's current stream, and not on the host.
    bool is_on_device = false;
};

// Each gives the harness's mean for one case with that delay, or nothing if the run fails.
struct DelayedRuns {
    std::function<std::optional<double>(Delay)> with_submission;
    // The task's reference stands in for the submission, if there is one.
    std::function<std::optional<double>(Delay)> without_submission;
};

// The ranked case on whose time the audit leaves the score the most room.
struct LoosestCase {
    // It is the session's number.
    std::size_t case_number = 0;
    double claim_ns = 0;
    double audited_ns = 0;
    double reference_ns = 0;
    bool is_on_device = false;
};

// Returns what shows that the submission has tampered with the harness's times, or nothing.
[[nodiscard]] std::optional<std::string> find_forged_timer(const LoosestCase& loosest, const DelayedRuns& runs);

}  // namespace kernelpad
