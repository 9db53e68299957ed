#include "common/trace/kernel_limits.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include <fmt/format.h>

#include "common/text/text.hpp"

namespace kernelpad::tracing {
namespace {

// Nsight Compute's own rule draws these two lines, in percent of the peak throughput.
constexpr double k_busy_percent = 60;
constexpr double k_balanced_percent = 10;

// Multiplies the dimensions of a grid or a block.
std::optional<double> size_in(const json::object& details, std::string_view key) {
    const json::value* value = details.if_contains(key);
    if (value == nullptr || !value->is_array() || value->get_array().empty()) {
        return std::nullopt;
    }
    double size = 1;
    for (const json::value& dimension : value->get_array()) {
        size *= dimension.is_number() ? dimension.to_number<double>() : 0;
    }
    return size > 0 ? std::optional(size) : std::nullopt;
}

std::string describe_limit(const KernelSummary& kernel) {
    const std::string_view limit = find_limit(kernel);
    if (limit.empty()) {
        return {};
    }
    if (limit == "too few blocks") {
        return fmt::format("limited by too few blocks, which fill {:.2g}% of the multiprocessors",
                           100 * *number_in(kernel.details, "blocks_per_sm"));
    }
    const double busiest =
        std::max(*number_in(kernel.details, "memory_percent"), *number_in(kernel.details, "compute_percent"));
    return limit == "latency"
               ? fmt::format("limited by latency, as neither memory nor compute passes {:.3g}% of its peak", busiest)
               : fmt::format("limited by {}, at {:.3g}% of the peak", limit, busiest);
}

std::string describe_launch(const json::object& details) {
    std::vector<std::string> facts;
    const std::optional<double> threads = size_in(details, "block");
    if (const std::optional<double> blocks = size_in(details, "grid"); blocks && threads) {
        facts.push_back(fmt::format("{:.10g} block{} of {:.10g} threads", *blocks, *blocks == 1 ? "" : "s", *threads));
    }
    if (const std::optional<double> registers = number_in(details, "registers"); registers > 0) {
        facts.push_back(fmt::format("{:g} registers", *registers));
    }
    for (const auto& [key, noun] : {std::pair{"shared_bytes", "shared memory"}, {"scratch_bytes", "scratch memory"}}) {
        if (const std::optional<double> bytes = number_in(details, key); bytes > 0 && bytes < 1e18) {
            facts.push_back(fmt::format("{} of {}", format_bytes(static_cast<std::uint64_t>(*bytes)), noun));
        }
    }
    // Nsight Compute's table has the measured occupancy, and Kineto writes 0 where it has no estimate.
    if (const auto estimate = number_in(details, "estimated_occupancy_percent");
        estimate > 0 && !details.contains("occupancy_percent")) {
        facts.push_back(fmt::format("estimated occupancy {:.3g}%", *estimate));
    }
    return fmt::format("{}", fmt::join(facts, ", "));
}

}  // namespace

std::optional<double> number_in(const json::object& object, std::string_view key) {
    const json::value* value = object.if_contains(key);
    return value != nullptr && value->is_number() ? std::optional(value->to_number<double>()) : std::nullopt;
}

std::string_view find_limit(const KernelSummary& kernel) {
    const std::optional<double> memory = number_in(kernel.details, "memory_percent");
    const std::optional<double> compute = number_in(kernel.details, "compute_percent");
    if (memory && compute && std::max(*memory, *compute) >= k_busy_percent) {
        return std::abs(*memory - *compute) < k_balanced_percent ? "memory and compute"
               : memory > compute                                ? "memory"
                                                                 : "compute";
    }
    // A grid that is just short of the device's size is often so on purpose.
    if (const std::optional<double> blocks = number_in(kernel.details, "blocks_per_sm"); blocks > 0 && blocks <= 0.5) {
        return "too few blocks";
    }
    return memory && compute ? "latency" : "";
}

std::string describe_limits(const KernelSummary& kernel) {
    const std::string limit = describe_limit(kernel);
    const std::string launch = describe_launch(kernel.details);
    return limit + (limit.empty() || launch.empty() ? "" : "; ") + launch;
}

}  // namespace kernelpad::tracing
