#pragma once

#include "common/job/result.hpp"
#include "launcher/report/document.hpp"

namespace kernelpad {

// The machine, the build, each stage with its cases, and last the verdict, where a terminal leaves it in view.
[[nodiscard]] Document describe_result(const Result& result);

}  // namespace kernelpad
