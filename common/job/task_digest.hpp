#pragma once

#include <string>

#include "common/job/config.hpp"

namespace kernelpad {

// Returns the SHA-256 of all that defines the config's task: its files, cases, limits, ranking, build and audit. The
// submission, the mode, the seed, the GPU, the labels and the order of keys make no difference.
[[nodiscard]] std::string task_digest(const Config& config);

}  // namespace kernelpad
