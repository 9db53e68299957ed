#pragma once

#include "runner/sandbox/orders.hpp"

namespace kernelpad {

// 0 if the kernel has no Landlock or it is turned off.
[[nodiscard]] int landlock_version();

// Limits this process and its descendants to the paths in the orders, as far as this kernel's Landlock can.
void enter_landlock(const Orders& orders);

}  // namespace kernelpad
