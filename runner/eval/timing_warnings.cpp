#include "runner/eval/timing_warnings.hpp"

#include <fmt/format.h>

namespace kernelpad {
namespace {

constexpr int k_fewest_trusted_runs = 10;
// Both limits are fractions of the mean. Many runs make the standard error small however widely they scatter.
constexpr double k_largest_trusted_error = 0.03;
constexpr double k_largest_trusted_deviation = 0.5;

std::string name_benchmarks(const std::vector<std::size_t>& indices) {
    return fmt::format("benchmark{} {}", indices.size() > 1 ? "s" : "", fmt::join(indices, ", "));
}

}  // namespace

std::vector<std::string> timing_warnings(const EvalResult& run) {
    std::vector<std::size_t> few;
    std::vector<std::size_t> scattered;
    for (const CaseResult& one : run.cases()) {
        if (!one.has_usable_mean()) {
            continue;
        }
        if (one.runs && *one.runs < k_fewest_trusted_runs) {
            few.push_back(one.index);
        }
        if (one.std_error.value_or(0) > k_largest_trusted_error * *one.mean ||
            one.std_dev.value_or(0) > k_largest_trusted_deviation * *one.mean) {
            scattered.push_back(one.index);
        }
    }
    std::vector<std::string> warnings;
    if (!few.empty()) {
        warnings.push_back(
            fmt::format("the time of {} rests on few runs (under {}), so another job may measure another; a quicker "
                        "reference or a smaller case leaves time for more",
                        name_benchmarks(few), k_fewest_trusted_runs));
    }
    if (!scattered.empty()) {
        warnings.push_back(
            fmt::format("the time of {} rests on scattered runs, so another job may measure another; look for other "
                        "work on the machine, or for a kernel whose time varies from call to call",
                        name_benchmarks(scattered)));
    }
    return warnings;
}

}  // namespace kernelpad
