#pragma once

#include <string>

#include "common/job/config.hpp"
#include "common/job/result.hpp"

namespace kernelpad {

// Gives Result::private_failure, a few KiB at most, from a stage that has not been redacted.
[[nodiscard]] std::string describe_failure(const EvalResult& full);

// Gives what anyone may read of a private job whose stages are redacted. With a result_key that is the verdict and the
// sealed result. Without one it is what kernelbot needs: each stage's verdict, and the score to two digits.
[[nodiscard]] Result fit_to_publish(const Result& result, const Config& config);

}  // namespace kernelpad
