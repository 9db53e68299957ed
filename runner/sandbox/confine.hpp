#pragma once

#include "runner/sandbox/orders.hpp"

namespace kernelpad {

// Gives up every privilege of this process and replaces it with the command. If that fails, it writes why to `trouble`
// and exits.
[[noreturn]] void exec_confined(const Orders& orders, int trouble);

}  // namespace kernelpad
