#pragma once

#include "runner/sandbox/orders.hpp"

namespace kernelpad {

// Gives up every privilege of this process and replaces it with the command. Returns only by throwing.
[[noreturn]] void exec_confined(const Orders& orders);

}  // namespace kernelpad
