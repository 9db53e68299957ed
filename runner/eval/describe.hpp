#pragma once

#include "common/json/json.hpp"

namespace kernelpad {

// Returns what this machine offers a job, as --describe prints it. Throws bad input if a setting is wrong.
[[nodiscard]] json::object describe_runner();

}  // namespace kernelpad
