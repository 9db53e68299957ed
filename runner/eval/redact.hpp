#pragma once

#include "common/job/result.hpp"
#include "common/job/stages.hpp"

namespace kernelpad {

// This is the list of what anyone may see of a private job's stage. The stage is built anew from it, so a member that
// is added to EvalResult stays out until it is named here.
[[nodiscard]] EvalResult verdict_only(const EvalResult& full);

// Gives what the sender of a private job may see: verdict_only(), and also the times and each case's status.
[[nodiscard]] EvalResult redacted(const EvalResult& full, const Stage& stage);

}  // namespace kernelpad
