#pragma once

#include "common/job/result.hpp"

namespace kernelpad {

// Gives what a program needs for its next try, and none of the harness's raw output. The keys `verdict`, `reason`,
// `time_ns` and `speedup` are always there, and the others only if they have a value.
[[nodiscard]] json::object brief_json(const Result& result);

}  // namespace kernelpad
