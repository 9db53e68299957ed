#pragma once

#include "runner/toolchain/native_steps.hpp"

namespace kernelpad {

// Gives the verdict and the reason of a build in which a step failed.
void blame_failed_build(const BuildContext& context, const Tool& compiler, const NativeSteps& native,
                        const std::vector<BuildStep>& steps, Build& build);

}  // namespace kernelpad
