#pragma once

#include <chrono>
#include <cstddef>
#include <string>
#include <vector>

#include "common/job/config.hpp"
#include "common/job/stage_kinds.hpp"

namespace kernelpad {

// This limit covers the whole build: all compiler runs, or Python's pre-compile step.
inline constexpr std::chrono::seconds k_build_timeout{120};

// A referee gets this long with one player, beyond what the job's own times suggest.
inline constexpr std::chrono::seconds k_audit_margin{10};

// No job may be planned for longer. The workflows' timeout-minutes lies above this plus set-up.
inline constexpr std::chrono::hours k_max_job_time{23};

// One entry of the result's `runs`.
struct Stage {
    // The key in `runs`: the kind's name, or profile.<benchmark_index>.
    std::string key;
    StageKind kind = StageKind::test;
    std::vector<Case> cases;
    // Each start of the harness may take this long.
    std::chrono::seconds timeout{};
    // The benchmark that a profile stage runs.
    std::size_t benchmark_index = 0;
};

// A ranked job runs the tests, the benchmarks, and the benchmarks again for its score.
[[nodiscard]] constexpr bool is_ranked(Mode mode) {
    return mode == Mode::leaderboard || mode == Mode::private_;
}

// Returns the indices of the benchmarks that the timed stages and the rounds run, in ascending order.
[[nodiscard]] std::vector<std::size_t> timed_benchmark_indices(const Config& config);

// Returns on how many further inputs the submission is checked once its tests have passed.
[[nodiscard]] std::uint64_t inputs_to_explore(const Config& config);
// Exploring begins no input after this much time.
[[nodiscard]] std::chrono::seconds exploration_time(const Config& config);

// Returns the stages in the order they run. A failed stage ends the job unless it is a profile stage.
[[nodiscard]] std::vector<Stage> plan_stages(const Config& config);

// Returns the stage that times a variant in one round of a sweep or a gate. The harness runs its ranked stage, whose
// inputs are fresh and whose outputs are checked, so a kernel gains nothing by remembering an answer. The result shows
// it as `benchmark`.
[[nodiscard]] Stage round_stage(const Config& variant);

// Returns how long the job takes if the build and every stage run into their limits.
[[nodiscard]] std::chrono::seconds longest_job_time(const Config& config);

}  // namespace kernelpad
