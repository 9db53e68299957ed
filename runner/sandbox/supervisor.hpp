#pragma once

namespace kernelpad {

// The main function of the process that starts a confined command, watches it and outlives its every descendant.
[[noreturn]] void supervise();

}  // namespace kernelpad
