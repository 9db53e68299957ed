#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/job/result.hpp"

namespace kernelpad {

// From what ptxas or hipcc printed, with the names still mangled.
[[nodiscard]] std::vector<KernelResources> parse_kernel_resources(std::string_view diagnostics);

// Without those reports, which would bury a warning or an error.
[[nodiscard]] std::string without_resource_reports(std::string_view diagnostics);

}  // namespace kernelpad
