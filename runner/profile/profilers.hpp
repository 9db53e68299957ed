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
    // Empty, and shown read-only: for what the profiler puts into the harness.
    fs::path hook_folder;
    fs::path capture_folder;
};

struct ProfilerDriver {
    // For `profile.profiler`, as kernelbot spells those that it has.
    std::string_view title;
    // Throws, with the cure as the hint, if the profiler is not to be had.
    void (*instrument)(const ProfilePass& pass, Instrumentation& instrumentation);
    // Reads the capture and keeps its files. Throws, with the cure, if nothing was captured.
    void (*collect)(const ProfilePass& pass, const StageOutcome& outcome, Capture& capture);
};

extern const ProfilerDriver k_ncu_driver;
extern const ProfilerDriver k_cupti_driver;
extern const ProfilerDriver k_rocprof_driver;
extern const ProfilerDriver k_torch_driver;
// Adds nothing to the runner's own timeline.
extern const ProfilerDriver k_timeline_driver;

[[nodiscard]] const ProfilerDriver& driver_for(Profiler profiler);

// Guessed from the task's text.
[[nodiscard]] bool uses_torch_profiler(const Config& config);
[[nodiscard]] bool opens_nvtx_range(const Config& config);

// Looks on PATH, then in `folders`. Makes its installation visible to the sandbox.
[[nodiscard]] std::optional<fs::path> find_profiler(std::string_view name, std::span<const fs::path> folders,
                                                    Instrumentation& instrumentation);

// Writes a file of runner/profile/hooks into the pass's hook folder.
fs::path write_hook(const ProfilePass& pass, std::string_view name);

[[nodiscard]] std::int64_t unix_nanoseconds(WallTime time);

// Defined by profile.cmake. The second is empty if the runner was built without the CUDA Toolkit.
[[nodiscard]] std::span<const EmbeddedFile> profiler_hook_files();
[[nodiscard]] std::span<const EmbeddedFile> cupti_tracer_files();

}  // namespace kernelpad
