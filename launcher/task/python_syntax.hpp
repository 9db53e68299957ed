#pragma once

#include <string>
#include <vector>

#include "launcher/task/task.hpp"

namespace kernelpad {

// Has this machine's python3 parse the task's Python files, and runs none of them. Throws bad input for a syntax error
// that every version of Python would find. Returns a warning for one that a newer version may accept, or that lies in
// a file which nothing imports. It finds nothing on a machine without python3.
[[nodiscard]] std::vector<std::string> check_python_syntax(const Task& task);

}  // namespace kernelpad
