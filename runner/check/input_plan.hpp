#pragma once

#include <cstdint>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "common/job/config.hpp"

namespace kernelpad {

// An input is what the task's harness would make of this case in its test stage, in a job with this seed.
struct PlannedInput {
    Case parameters;
    std::optional<std::int64_t> job_seed;
    bool is_mixed = false;
};

[[nodiscard]] Case without_seed(Case parameters);

// Returns the tests and then the benchmarks, without those that differ from an earlier one only in their seed.
[[nodiscard]] std::vector<Case> distinct_cases(const Config& config);

// The first half are the task's cases with fresh seeds. The others mix the values that these give each parameter, and
// some get a size between those values. If nothing can be mixed, all are the task's cases.
[[nodiscard]] std::vector<PlannedInput> plan_inputs(std::vector<Case> cases, std::size_t count,
                                                    std::optional<std::int64_t> job_seed, std::mt19937_64& random);

// Gives the case as an item of `tests` in task.yml, such as "- {n: 33, seed: 4711}".
[[nodiscard]] std::string replay_line(const Case& parameters);

}  // namespace kernelpad
