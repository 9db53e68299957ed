#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "common/job/summary.hpp"

namespace kernelpad {
namespace {

// A bound must be rounded up. The margin keeps 1.1 from becoming 1.11.
std::string format_gain(double gain) {
    return fmt::format("{:g}", std::ceil((gain * 100) - 1e-6) / 100);
}

std::string format_ratio(double ratio) {
    return ratio < 0.1 ? fmt::format("{:.2g}", ratio) : fmt::format("{:.{}f}", ratio, ratio < 100 ? 2 : 0);
}

std::string format_bounds(double low, double high) {
    return fmt::format("({} to {})", format_ratio(low), format_ratio(high));
}

bool is_faster(const CandidateResult& candidate) {
    return candidate.verdict == Verdict::passed && candidate.speedup &&
           candidate.speedup->low.value_or(candidate.speedup->value) > 1;
}

}  // namespace

std::string format_speedup(const Speedup& speedup) {
    return format_ratio(speedup.value) + "x" +
           (speedup.low && speedup.high ? " " + format_bounds(*speedup.low, *speedup.high) : "");
}

std::string speedup_note(const Speedup& speedup, std::string_view baseline) {
    const std::string_view name = baseline == "reference" ? "the reference"
                                  : baseline.empty()      ? "the baseline"
                                                          : baseline;
    const bool has_bounds = speedup.low > 0 && speedup.high > 0;
    if (has_bounds && *speedup.low <= 1 && *speedup.high >= 1) {
        return fmt::format("No clear difference from {}: {} times as fast {}", name, format_ratio(speedup.value),
                           format_bounds(*speedup.low, *speedup.high));
    }
    const bool is_slower = speedup.value > 0 && speedup.value < 1;
    const std::string bounds = !has_bounds ? "(too few rounds to be sure)"
                               : is_slower ? format_bounds(1 / *speedup.high, 1 / *speedup.low)
                                           : format_bounds(*speedup.low, *speedup.high);
    return fmt::format("{} times as {} as {} {}", format_ratio(is_slower ? 1 / speedup.value : speedup.value),
                       is_slower ? "slow" : "fast", name, bounds);
}

std::string batch_note(const std::vector<CandidateResult>& candidates) {
    return fmt::format("{} candidate{}: {} right, {} right and faster", candidates.size(),
                       candidates.size() == 1 ? "" : "s",
                       std::ranges::count(candidates, Verdict::passed, &CandidateResult::verdict),
                       std::ranges::count_if(candidates, is_faster));
}

std::string audit_note(const Audit& audit) {
    const std::string checked =
        "The audit ran the submission again on fresh inputs, and checked its outputs and times from another process.";
    const std::string why = audit.reason.empty() ? "." : fmt::format(": {}.", audit.reason);
    switch (audit.status) {
    case AuditStatus::confirmed:
        return audit.max_gain > 1 ? fmt::format("{} The score stands, and is at most {} times too good.", checked,
                                                format_gain(*audit.max_gain))
                                  : checked + " The score stands.";
    case AuditStatus::refuted:
        return checked + " The submission failed that check, so there is no score.";
    case AuditStatus::inconclusive:
        return fmt::format("{} The score stands, but {}{}", checked,
                           audit.max_gain ? "it is verified only to within a factor of " + format_gain(*audit.max_gain)
                                          : "it is not verified",
                           why);
    case AuditStatus::unsupported:
        break;
    }
    return "The score stands, but it is not verified, since the audit could not check this job in full" + why;
}

std::string audit_warning(const Audit& audit) {
    if (audit.status == AuditStatus::confirmed || audit.status == AuditStatus::refuted) {
        return {};
    }
    const std::string warning = audit.status == AuditStatus::inconclusive && audit.max_gain
                                    ? "the score is verified only to within a factor of " + format_gain(*audit.max_gain)
                                    : "the score is not verified";
    return audit.reason.empty() ? warning : fmt::format("{}: {}", warning, audit.reason);
}

}  // namespace kernelpad
