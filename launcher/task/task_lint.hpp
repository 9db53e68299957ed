#pragma once

#include <string>
#include <vector>

#include "launcher/task/task.hpp"

namespace kernelpad {

// Returns a warning, as "task.yml:12: ...", for each thing in the task that is valid but unlikely to do what its author
// meant. If many cases have the same mistake in the same key, they share one warning.
[[nodiscard]] std::vector<std::string> lint_task(const Task& task);

}  // namespace kernelpad
