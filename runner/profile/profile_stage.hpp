#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "common/job/config.hpp"
#include "runner/sandbox/stage_runner.hpp"

namespace kernelpad {

// A step of the job that is over: the build, or an earlier stage.
struct FinishedStep {
    std::string name;
    WallTime start;
    WallTime end;
};

struct ProfileContext {
    const Config& config;
    // The runtime of this machine's GPUs.
    Runtime runtime = Runtime::cpu;
    std::vector<FinishedStep> earlier_steps;
    // The job's profile runs are numbered from 0.
    std::size_t ordinal = 0;
    // The folder profile_data, which need not exist yet.
    fs::path output_folder;
    // The capture folders go here. It is private to the runner and is removed with the job.
    fs::path scratch_folder;
};

// Profiles one benchmark and writes <output_folder>/<stage key>/. Trouble with a profiler is a warning
// in the result, which always has a `profile` and at least the runner's own timeline.
[[nodiscard]] EvalResult run_profile_stage(const ProfileContext& context, const Stage& stage, StageRunner& runner);

}  // namespace kernelpad
