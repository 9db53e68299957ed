#pragma once

#include <string>
#include <vector>

#include "common/job/result.hpp"

namespace kernelpad {

// Says which times of a stage that passed rest on few or scattered runs. It works for any harness that reports `runs`,
// `std` or `err`. The warnings quote no text of the harness, so a private job may show them.
[[nodiscard]] std::vector<std::string> timing_warnings(const EvalResult& run);

}  // namespace kernelpad
