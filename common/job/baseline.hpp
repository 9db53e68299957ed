#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "common/job/config.hpp"

// A baseline is a second submission to the same task. It is built and confined apart, and timed in the same rounds.
namespace kernelpad {

inline constexpr std::string_view k_reference_baseline = "reference";

// Returns a submission whose kernel is the task's reference function. Only a Python task can have one.
[[nodiscard]] std::optional<std::string> reference_as_submission(const Config& job);

// Returns the job's baseline as a job of its own, in mode benchmark. The job must be valid and have a baseline.
[[nodiscard]] Config config_of_baseline(const Config& job);

// validate() calls this.
void validate_baseline(const Config& job);

}  // namespace kernelpad
