#pragma once

#include <string>
#include <vector>

#include "launcher/task/task.hpp"

namespace kernelpad {

// What is valid in a task but is unlikely to do what its author meant, each as "task.yml:12: ...".
// A trap that one key falls into in many cases is told once.
[[nodiscard]] std::vector<std::string> find_traps(const Task& task);

}  // namespace kernelpad
