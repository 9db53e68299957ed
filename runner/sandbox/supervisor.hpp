#pragma once

namespace kernelpad {

// This is the supervisor's main function. It starts a confined command, watches it, and kills all that it leaves
// behind.
[[noreturn]] void supervise();

}  // namespace kernelpad
