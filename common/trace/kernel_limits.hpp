#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "common/job/result.hpp"

namespace kernelpad::tracing {

[[nodiscard]] std::optional<double> number_in(const json::object& object, std::string_view key);

// Returns "memory", "compute", "memory and compute", "latency" or "too few blocks". It returns "" if the profiler's
// figures do not tell.
[[nodiscard]] std::string_view find_limit(const KernelSummary& kernel);

// Gives that limit with its evidence, and the figures of the kernel's launch. It is "" if none of this is known.
[[nodiscard]] std::string describe_limits(const KernelSummary& kernel);

}  // namespace kernelpad::tracing
