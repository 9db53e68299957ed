#pragma once

#include <span>
#include <string_view>

#include "common/base/embedded.hpp"
#include "common/job/config.hpp"
#include "runner/profile/capture.hpp"
#include "runner/sandbox/stage_runner.hpp"

namespace kernelpad {

// One start of the harness under one profiler.
struct ProfilePass {
    const Config& config;
    // What the harness's kernels run on.
    Runtime runtime;
    // The profiler puts the files here that it loads into the harness. The sandbox can only read them.
    fs::path hook_folder;
    fs::path capture_folder;
};

struct ProfilerDriver {
    // This is the result's `profile.profiler`. It has kernelbot's spelling where kernelbot has the same profiler.
    std::string_view title;
    // Throws, with the cure as the hint, if the profiler is not available.
    void (*instrument)(const ProfilePass& pass, Instrumentation& instrumentation);
    // Reads the capture and keeps its files. Throws, with the cure, if nothing was captured.
    void (*collect)(const ProfilePass& pass, const StageOutcome& outcome, Capture& capture);
};

extern const ProfilerDriver k_ncu_driver;
extern const ProfilerDriver k_cupti_driver;
extern const ProfilerDriver k_rocprof_driver;
extern const ProfilerDriver k_torch_driver;
// This driver adds nothing to the runner's own timeline.
extern const ProfilerDriver k_timeline_driver;

[[nodiscard]] const ProfilerDriver& driver_for(Profiler profiler);

// These two are guesses from the task's sources.
[[nodiscard]] bool uses_torch_profiler(const Config& config);
[[nodiscard]] bool opens_nvtx_range(const Config& config);

// Looks on PATH and then in `folders`, and makes the profiler's installation visible to the sandbox.
[[nodiscard]] std::optional<fs::path> find_profiler(std::string_view name, std::span<const fs::path> folders,
                                                    Instrumentation& instrumentation);

// Writes a file of runner/profile/hooks into the pass's hook folder.
fs::path write_hook(const ProfilePass& pass, std::string_view name);

// Makes a Python harness open a range around each call of the submission, so that its own work can be set apart.
void mark_submission_calls(const ProfilePass& pass, Instrumentation& instrumentation);

[[nodiscard]] std::int64_t unix_nanoseconds(WallTime time);

// profile.cmake defines these two. The second is empty if the runner was built without the CUDA Toolkit.
[[nodiscard]] std::span<const EmbeddedFile> profiler_hook_files();
[[nodiscard]] std::span<const EmbeddedFile> cupti_tracer_files();

}  // namespace kernelpad
