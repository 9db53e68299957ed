#pragma once

#include "common/job/result.hpp"
#include "common/job/stages.hpp"

namespace kernelpad {

// What the sender of a private job gets of a stage: verdicts and times. It is built anew from a list of what is
// allowed, so that a member added to EvalResult stays out until it is named here.
[[nodiscard]] EvalResult redacted(const EvalResult& full, const Stage& stage);

}  // namespace kernelpad
