#pragma once

#include "runner/sandbox/spec.hpp"

namespace kernelpad {

// Gives up every privilege of this process and replaces it with the command. If that fails, it writes the reason to the
// descriptor `error_pipe` and exits.
[[noreturn]] void exec_confined(const SandboxSpec& spec, int error_pipe);

}  // namespace kernelpad
