#pragma once

#include <string>

#include "common/job/stages.hpp"
#include "runner/toolchain/build.hpp"

namespace kernelpad {

// Why that run of the stage would have crashed with any submission, or "". A submission can print anything, so only
// what is tried without it counts.
[[nodiscard]] std::string find_harness_fault(const BuildContext& context, const Build& build, const Stage& stage,
                                             const EvalResult& run);

}  // namespace kernelpad
