#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/job/summary.hpp"

namespace kernelpad {

// Gives "" for a job that was not audited.
[[nodiscard]] std::string audit_status(const Result& result);

// Gives the GPU's name, or the CPU's on a machine without one.
[[nodiscard]] std::string hardware_name(const SystemInfo& system);

// Finds the variant that the result's other members describe: a sweep's winner, or a gate's new side. It is null unless
// that variant was timed.
[[nodiscard]] const VariantResult* timed_variant(const Result& result);

// Gives the timed cases. For timed_variant(), a case's mean is the median of its rounds, and its error that median's.
[[nodiscard]] std::vector<CaseResult> reported_times(const Result& result);

// Gives one time for a job that passed: that of timed_variant(), or else the geometric mean of the cases' means.
[[nodiscard]] std::optional<double> job_time_ns(const Result& result);

struct Metric {
    std::string_view name;
    std::optional<double> CaseResult::* member;
    double divisor;

    // Gives the value in the metric's unit, or nothing if the harness reported no finite number.
    [[nodiscard]] std::optional<double> value_for(const CaseResult& one) const;
};

// Times are in microseconds, since dashboards cut values to two decimals and store them in 32 bits.
inline constexpr std::array<Metric, 7> k_metrics{{
    {"mean(us)", &CaseResult::mean, 1e3},
    {"median(us)", &CaseResult::median, 1e3},
    {"std(us)", &CaseResult::std_dev, 1e3},
    {"err(us)", &CaseResult::std_error, 1e3},
    {"best(us)", &CaseResult::best, 1e3},
    {"worst(us)", &CaseResult::worst, 1e3},
    {"runs(count)", &CaseResult::runs, 1},
}};

// Only a job with a baseline has this metric.
inline constexpr const char* k_speedup_metric = "speedup(x)";

}  // namespace kernelpad
