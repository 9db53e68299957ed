#pragma once

#include "runner/sandbox/orders.hpp"

namespace kernelpad {

// Denies this process and its descendants the system calls that lead around the sandbox. False if it cannot.
[[nodiscard]] bool filter_system_calls(const Orders& orders);

}  // namespace kernelpad
