#pragma once

#include <exception>

#include "common/base/files.hpp"
#include "common/job/config.hpp"
#include "common/job/result.hpp"

namespace kernelpad {

// Builds the submission and runs its stages. Profiles and compiler output go into their folders under `folder`.
// Whatever goes wrong, the answer is a result that the job's sender can read.
[[nodiscard]] Result evaluate(const Config& config, const fs::path& folder);

// For a job that could not even be read.
[[nodiscard]] Result unreadable_job(const std::exception& error);

}  // namespace kernelpad
