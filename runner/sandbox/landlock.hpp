#pragma once

#include "runner/sandbox/orders.hpp"

namespace kernelpad {

// The first versions that guard these. Scopes are abstract sockets and signals.
inline constexpr int k_landlock_with_truncate = 3;
inline constexpr int k_landlock_with_scopes = 6;
inline constexpr int k_landlock_with_named_sockets = 9;

// 0 if the kernel has no Landlock or it is turned off.
[[nodiscard]] int landlock_version();

// Limits this process and its descendants to the paths in the orders, as far as this kernel's Landlock can.
void enter_landlock(const Orders& orders);

}  // namespace kernelpad
