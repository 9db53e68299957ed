#pragma once

#include <string>
#include <vector>

#include "runner/profile/capture.hpp"
#include "runner/profile/job_timeline.hpp"
#include "runner/profile/profile_stage.hpp"

namespace kernelpad {

struct PassResults {
    // Of the first pass that passed, else of the last.
    EvalResult result;
    // The titles of the profilers that captured something.
    std::vector<std::string> profilers;
};

// Starts the harness under each profiler that suits the job, k_max_profile_passes times at most. If it passes under
// none it is started once more under none, so that a profiler's fault is not taken for the submission's.
[[nodiscard]] PassResults run_profile_passes(const ProfileContext& context, const Stage& stage, StageRunner& runner,
                                             JobTimeline& timeline, Findings& findings);

}  // namespace kernelpad
