#pragma once

#include <string>

namespace kernelpad {

// A harness's process that has this variable prints its stacks to stderr when it gets SIGURG, which other processes
// ignore. start/python/kernelpad_hooks.py arranges that for Python, and harness/stack_dump.cpp for native programs.
inline constexpr const char* k_stacks_variable = "KERNELPAD_STACKS";

// Sends that signal to the processes whose stderr is this pipe, and returns what they print. They are asked in turn, so
// that their lines do not mix. It takes at most two seconds. Reads of the pipe must not block.
[[nodiscard]] std::string request_stacks(int error_pipe);

}  // namespace kernelpad
