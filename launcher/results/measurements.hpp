#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/base/files.hpp"
#include "common/job/result.hpp"

namespace kernelpad {

struct Measurement {
    std::string task;
    std::string hardware;
    std::int64_t timestamp = 0;
    // With a usable mean.
    CaseResult timing;
    // benchmark or leaderboard, which measure in different ways.
    std::string stage;
};

// One side of a comparison.
struct Measurements {
    std::string source;
    std::vector<Measurement> cases;
    // The verdict of a result that did not pass.
    std::optional<Verdict> failure;
    // A result speaks for its own job alone, while records lack the jobs that failed.
    bool is_one_result = false;
    // About what was passed over.
    std::vector<std::string> warnings;
};

// `source` names it in messages.
[[nodiscard]] Measurements measurements_of(const Result& result, std::string source);

// From a result, a file of v3 records (an array, or one to a line) or a folder of such files. Throws bad input.
[[nodiscard]] Measurements load_measurements(const fs::path& path);

}  // namespace kernelpad
