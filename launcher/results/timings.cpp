#include "launcher/results/timings.hpp"

#include <algorithm>
#include <cmath>

#include "common/job/judge.hpp"
#include "common/job/paired.hpp"
#include "common/text/text.hpp"

namespace kernelpad {
namespace {

// The median absolute deviation ignores a disturbed round, as the median does.
double standard_error_of_median(std::vector<double> times) {
    // For normal noise, 1.4826 deviations are one sigma, and a median varies 1.2533 times as much as a mean.
    constexpr double factor = 1.4826 * 1.2533;
    const double median = median_of(times);
    std::ranges::transform(times, times.begin(), [&](double time) { return std::abs(time - median); });
    return factor * median_of(times) / std::sqrt(static_cast<double>(times.size()));
}

}  // namespace

std::string audit_status(const Result& result) {
    return result.audit ? std::string(name_of(result.audit->status)) : "";
}

std::string hardware_name(const SystemInfo& system) {
    // kernelbot's runner names every device, one to a line.
    return system.gpu.empty() ? system.cpu : std::string(split_lines(system.gpu).front());
}

const VariantResult* timed_variant(const Result& result) {
    if (result.variants.empty() || result.verdict != Verdict::passed) {
        return nullptr;
    }
    const VariantResult& variant = result.gate ? result.variants.back() : result.variants.front();
    return variant.time_ns ? &variant : nullptr;
}

std::vector<CaseResult> reported_times(const Result& result) {
    const EvalResult* stage = timed_stage(result);
    std::vector<CaseResult> cases = stage != nullptr ? timed_cases(*stage) : std::vector<CaseResult>();
    // A variant's stage is only one brief round, whose mean may be far from the time that the variant was ranked by.
    const VariantResult* variant = timed_variant(result);
    if (variant == nullptr) {
        return cases;
    }
    const bool has_lines = cases.size() == variant->cases.size();
    std::vector<CaseResult> medians;
    for (const TimedCase& one : variant->cases) {
        const std::size_t index = medians.size();
        medians.push_back({.index = index,
                           .spec = one.spec,
                           .mean = median_of(one.times_ns),
                           .std_error = standard_error_of_median(one.times_ns),
                           .speedup = has_lines ? cases[index].speedup : std::nullopt});
    }
    return medians;
}

std::optional<double> job_time_ns(const Result& result) {
    if (const VariantResult* variant = timed_variant(result)) {
        return variant->time_ns;
    }
    const std::vector<CaseResult> cases = reported_times(result);
    if (cases.empty() || result.verdict != Verdict::passed) {
        return std::nullopt;
    }
    std::vector<double> means(cases.size());
    std::ranges::transform(cases, means.begin(), [](const CaseResult& one) { return *one.mean; });
    return geometric_mean(means);
}

std::optional<double> Metric::value_for(const CaseResult& one) const {
    const std::optional<double>& value = one.*member;
    return value && std::isfinite(*value) ? std::optional(*value / divisor) : std::nullopt;
}

}  // namespace kernelpad
