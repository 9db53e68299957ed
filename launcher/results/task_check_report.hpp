#pragma once

#include <string_view>

#include "common/job/result.hpp"
#include "launcher/results/document.hpp"

namespace kernelpad {

// The result must have a `task_check`. `task` names the task's file.
[[nodiscard]] Document describe_task_check(std::string_view task, const Result& result);

}  // namespace kernelpad
