#pragma once

#include <string>
#include <vector>

#include "common/base/environment.hpp"
#include "common/base/files.hpp"
#include "common/job/result.hpp"
#include "common/job/stages.hpp"

namespace kernelpad {

// How a profiler changes one start of the harness. Paths are the same inside the sandbox as outside.
struct Instrumentation {
    // Goes before the harness's argv; its program is an absolute path.
    std::vector<std::string> wrapper;
    Environment environment;
    // Files and folders to make visible, read-only.
    std::vector<fs::path> read_only;
    // An empty folder that the sandbox may write, or none. Nothing in it can be trusted afterwards.
    fs::path capture_folder;
    // Files in the working folder whose names start with one of these are moved to the capture folder at the end.
    std::vector<std::string> keep_prefixes;
};

// When a key of the result lines arrived, which is all that any harness tells of its progress.
struct KeyArrival {
    std::string key;
    WallTime time;
};

struct StageOutcome {
    // Complete but for `profile` and the members of a profile run.
    EvalResult result;
    WallTime harness_start;
    WallTime harness_end;
    std::vector<KeyArrival> arrivals;
};

// Starts the built harness in a fresh sandbox.
class StageRunner {
public:
    virtual ~StageRunner() = default;

    // Returns once every process of the stage is gone. Throws only if the sandbox could not be set up.
    [[nodiscard]] virtual StageOutcome run(const Stage& stage, const Instrumentation& instrumentation) = 0;
};

}  // namespace kernelpad
