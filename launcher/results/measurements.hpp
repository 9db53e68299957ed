#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/base/files.hpp"
#include "common/job/result.hpp"

namespace kernelpad {

inline constexpr const char* k_rounds_stage = "rounds";

struct Measurement {
    std::string task;
    std::string hardware;
    std::int64_t timestamp = 0;
    // This always has a usable mean.
    CaseResult timing;
    // This is benchmark, leaderboard, or rounds for a variant. They measure in different ways.
    std::string stage;
    // These are "" if the result is older than they are.
    std::string machine;
    std::string task_sha256;
};

// One side of a comparison.
struct Measurements {
    std::string source;
    std::vector<Measurement> cases;
    // The verdict of a result that did not pass.
    std::optional<Verdict> failure;
    // A result speaks for its own job alone, while records lack the jobs that failed.
    bool is_one_result = false;
    // These name the files and metrics that were skipped.
    std::vector<std::string> warnings;
};

// `source` names the result in messages.
[[nodiscard]] Measurements measurements_of(const Result& result, std::string source);

// Reads a result, a file of v3 records (an array, or one to a line) or a folder of such files. Throws bad input.
[[nodiscard]] Measurements load_measurements(const fs::path& path);

}  // namespace kernelpad
