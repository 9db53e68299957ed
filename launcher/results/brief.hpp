#pragma once

#include <string>

#include "common/job/result.hpp"

namespace kernelpad {

// Says in one line why the job did not simply pass. It is "" for a plain pass.
[[nodiscard]] std::string brief_reason(const Result& result);

// Gives what a program needs for its next try, and none of the harness's raw output. The keys `verdict`, `reason`,
// `time_ns` and `speedup` are always there, and the others only if they have a value.
[[nodiscard]] json::object brief_json(const Result& result);

}  // namespace kernelpad
