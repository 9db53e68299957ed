#pragma once

#include <string>

#include "common/job/config.hpp"
#include "common/job/result.hpp"

namespace kernelpad {

// For Result::private_failure, from a stage that has not been redacted. A few KiB at most.
[[nodiscard]] std::string describe_failure(const EvalResult& full);

// What anyone may read of a private job whose stages are redacted. With a result_key that is the verdict beside the
// sealed result. Without one it is what kernelbot needs: each stage's verdict, and the score to two digits.
[[nodiscard]] Result fit_to_publish(const Result& result, const Config& config);

}  // namespace kernelpad
