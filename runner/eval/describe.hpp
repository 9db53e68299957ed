#pragma once

#include "common/json/json.hpp"

namespace kernelpad {

// What this machine offers a job: the answer to --describe. Throws bad input if a setting is wrong.
[[nodiscard]] json::object describe_runner();

}  // namespace kernelpad
