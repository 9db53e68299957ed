#pragma once

#include <string>
#include <vector>

#include "common/base/environment.hpp"
#include "common/base/files.hpp"
#include "common/job/result.hpp"
#include "common/job/stages.hpp"

namespace kernelpad {

// Describes how a profiler changes one start of the harness. Paths are the same inside the sandbox as outside.
struct Instrumentation {
    // These words go before the harness's argv. The first is an absolute path.
    std::vector<std::string> wrapper;
    Environment environment;
    // The harness may also read these files and folders.
    std::vector<fs::path> read_only;
    // The sandbox may write this empty folder, if one is given. Nothing in it can be trusted afterwards.
    fs::path capture_folder;
    // Files in the working folder whose names start with one of these are moved to the capture folder at the end.
    std::vector<std::string> keep_prefixes;
    // Reading the GPU's clocks and load takes longer than a round of a sweep.
    bool reads_gpu_state = true;
};

// Records when a key of the result lines arrived, which is all that a harness tells of its progress.
struct KeyArrival {
    std::string key;
    WallTime time;
};

struct StageOutcome {
    // This is complete except for `profile` and the other members of a profile run.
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
