#include "runner/eval/speedups.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "common/job/paired.hpp"
#include "runner/eval/stage_verdict.hpp"

namespace kernelpad {
namespace {

// A round counts its best run, which may well be quicker than a mean or an audited round, but not by this factor.
constexpr double k_most_gain_in_rounds = 3;

std::vector<PairedCase> pairs_of(const TimedJob& job, const TimedJob& baseline) {
    return pair_cases({.cases = baseline.cases()}, {.cases = job.cases()});
}

// Nobody audits the rounds, and a submission can tell them from its ranked stage.
bool belies_audit(const TimedJob& job) {
    const std::optional<Audit>& audit = job.result().audit;
    return audit && std::ranges::any_of(audit->cases, [&](const AuditedCase& audited) {
               const double least_ns = std::min(audited.claimed_ns, audited.audited_ns - audited.resolution_ns);
               return std::ranges::any_of(job.cases(), [&](const TimedCase& timed) {
                   return case_key(timed.spec) == case_key(audited.spec) &&
                          k_most_gain_in_rounds * median_of(timed.times_ns) < least_ns;
               });
           });
}

std::string failure_in_words(const TimedJob& job) {
    return fmt::format("{}{}{}", name_of(job.verdict()), job.reason().empty() ? "" : ": ", job.reason());
}

}  // namespace

std::string why_no_speedup(const TimedJob& job, const TimedJob& baseline) {
    if (!job.has_passed()) {
        return fmt::format("the submission failed in a round ({})", failure_in_words(job));
    }
    if (!baseline.has_passed()) {
        return fmt::format("the baseline failed ({})", failure_in_words(baseline));
    }
    if (job.scores().empty() || baseline.scores().empty()) {
        return "no round was finished";
    }
    if (!std::ranges::all_of(pairs_of(job, baseline), [](const PairedCase& one) { return one.change.has_value(); })) {
        return "the baseline was timed on other cases";
    }
    return belies_audit(job) ? "the times of its rounds are far below those that the audit bore out" : "";
}

std::optional<Speedup> speedup_of(const TimedJob& job, const TimedJob* baseline) {
    if (baseline == nullptr || !why_no_speedup(job, *baseline).empty()) {
        return std::nullopt;
    }
    return speedup_from(paired_change(baseline->scores(), job.scores()), median_of(baseline->scores()));
}

void add_case_speedups(EvalResult& run, const TimedJob& job, const TimedJob& baseline) {
    std::vector<PairedCase> pairs = pairs_of(job, baseline);
    const Stage reported = as_reported(round_stage(job.config()), run.run->result);
    for (std::size_t index = 0; index < reported.cases.size(); ++index) {
        // A task may list one case twice.
        if (const auto pair = std::ranges::find(pairs, case_line(reported.cases[index]), &PairedCase::spec);
            pair != pairs.end()) {
            run.speedups[index] = speedup_from(*pair->change, *pair->before_ns);
            pairs.erase(pair);
        }
    }
}

}  // namespace kernelpad
