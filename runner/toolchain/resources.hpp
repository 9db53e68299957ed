#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/job/result.hpp"

namespace kernelpad {

// Reads the resource reports that ptxas or hipcc printed. The kernels' names stay mangled.
[[nodiscard]] std::vector<KernelResources> parse_kernel_resources(std::string_view diagnostics);

// Returns the diagnostics without those reports, which would bury a warning or an error.
[[nodiscard]] std::string without_resource_reports(std::string_view diagnostics);

}  // namespace kernelpad
