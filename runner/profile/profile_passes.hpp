#pragma once

#include <string>
#include <vector>

#include "runner/profile/capture.hpp"
#include "runner/profile/job_timeline.hpp"
#include "runner/profile/profile_stage.hpp"

namespace kernelpad {

struct PassResults {
    // This is the result of the first start that passed, or else of the last.
    EvalResult result;
    // The titles of the profilers that captured something.
    std::vector<std::string> profilers;
};

// Starts the harness under each profiler that suits the job, up to the stage's limit of starts. If it fails under all
// of them, it is started once more without a profiler, so that a profiler's fault is not taken for the submission's.
[[nodiscard]] PassResults run_profile_passes(const ProfileContext& context, const Stage& stage, StageRunner& runner,
                                             JobTimeline& timeline, ProfileOutput& output);

}  // namespace kernelpad
