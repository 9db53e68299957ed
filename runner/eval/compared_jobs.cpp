#include "runner/eval/compared_jobs.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include <fmt/format.h>

#include "common/job/labels.hpp"
#include "common/job/paired.hpp"
#include "common/job/variants.hpp"
#include "runner/eval/scheduler.hpp"
#include "runner/eval/speedups.hpp"

namespace kernelpad {
namespace {

// The round counts as the job's benchmark stage.
void end_with_round(Result& result, EvalResult round) {
    result.verdict = round.verdict;
    result.error = round.verdict == Verdict::error ? round.reason : "";
    result.success = result.error.empty();
    const auto own = std::ranges::find(result.runs, round.key, &EvalResult::key);
    result.runs.insert(result.runs.erase(own, result.runs.end()), std::move(round));
}

Result result_of_variant(const TimedJob& job, const TimedJob* baseline) {
    Result result = job.result();
    std::ranges::for_each(result.runs, drop_long_lines);
    if (std::optional<EvalResult> round = job.typical_round()) {
        end_with_round(result, *std::move(round));
    }
    result.speedup = speedup_of(job, baseline);
    if (result.speedup) {
        add_case_speedups(result.runs.back(), job, *baseline);
    }
    result.task = {};
    label_result(result, job.config());
    return result;
}

VariantResult report_of_variant(std::string name, const TimedJob& job, const TimedJob& first, Result result) {
    VariantResult report{.name = std::move(name),
                         .verdict = result.verdict,
                         .reason = job.reason(),
                         .submission = std::move(result.submission),
                         .defines = std::move(result.defines),
                         .runs = std::move(result.runs),
                         .time_ns = job.time_ns(),
                         .speedup = result.speedup};
    if (report.time_ns) {
        report.cases = job.cases();
    }
    if (report.time_ns && first.time_ns()) {
        const PairedChange change = paired_change(first.scores(), job.scores());
        report.change = change;
        report.is_within_noise = &job == &first || (change.low_percent.value_or(1) <= 0 && change.high_percent >= 0);
    }
    return report;
}

void add_baseline_and_warnings(Result& result, const Config& job, const MeasuredGroup& group, const TimedJob& shown) {
    if (!group.warning.empty()) {
        result.warnings.push_back(group.warning);
    }
    result.baseline = job.baseline ? job.baseline->name : "";
    if (group.baseline && result.verdict == Verdict::passed && !result.speedup) {
        result.warnings.push_back("there is no speed-up: " + why_no_speedup(shown, *group.baseline));
    }
}

}  // namespace

Result evaluate_variants(const Config& job, JobHost& host, const MakeJob& make_job) {
    const bool is_gate = job.rounds.threshold_percent.has_value();
    PlannedGroup plan{.baseline = plan_baseline([&job] { return job; }, host),
                      .rounds = job.rounds,
                      .time_for_case = is_gate ? k_time_for_case_in_gate : k_time_for_case};
    for (const Variant& variant : job.variants) {
        const auto config = [&job, &variant] { return config_of(job, variant); };
        const std::string title =
            fmt::format("variant {} of {}: {}", plan.jobs.size() + 1, job.variants.size(), variant.name);
        plan.jobs.push_back(plan_job(title, config, TimedJob::Stages::tests, host));
    }
    Scheduler scheduler({std::move(plan)}, make_job);
    const MeasuredGroup group = scheduler.measure_next_group().value();

    std::vector<std::size_t> order(group.jobs.size());
    std::iota(order.begin(), order.end(), 0);
    if (!is_gate) {
        std::ranges::sort(order, {}, [&](std::size_t index) {
            return std::pair(group.jobs[index]->time_ns().value_or(HUGE_VAL), index);
        });
    }
    const TimedJob& shown = *group.jobs[is_gate ? order.back() : order.front()];
    Result result = result_of_variant(shown, group.baseline.get());
    for (const std::size_t index : order) {
        const TimedJob& variant = *group.jobs[index];
        result.variants.push_back(report_of_variant(job.variants[index].name, variant, *group.jobs[order.front()],
                                                    result_of_variant(variant, group.baseline.get())));
    }
    add_baseline_and_warnings(result, job, group, shown);
    result.timing.phases = scheduler.phases(result.timing.start == "warm");
    if (is_gate && result.verdict == Verdict::passed) {
        result.gate = judge_variant(result.variants.front(), result.variants.back(), *job.rounds.threshold_percent);
    }
    return result;
}

Result evaluate_beside_baseline(const Config& job, JobHost& host, const MakeJob& make_job) {
    const auto began = std::chrono::steady_clock::now();
    const auto config = [&job] { return job; };
    const PlannedGroup plan{.jobs = {plan_job("", config, TimedJob::Stages::all, host)},
                            .baseline = plan_baseline(config, host),
                            .rounds = job.rounds,
                            .is_only_for_speedup = true};
    Scheduler scheduler({plan}, make_job);
    const MeasuredGroup group = scheduler.measure_next_group().value();
    const TimedJob& own = *group.jobs.front();

    Result result = own.result();
    result.speedup = speedup_of(own, group.baseline.get());
    if (result.speedup) {
        const StageKind last_timed = is_ranked(job.mode) ? StageKind::leaderboard : StageKind::benchmark;
        add_case_speedups(*std::ranges::find(result.runs, last_timed, &EvalResult::kind), own, *group.baseline);
    } else if (own.verdict() != result.verdict && !is_ranked(job.mode)) {
        // A ranked job has been checked on fresh inputs already, and its score must not depend on a baseline.
        end_with_round(result, own.typical_round().value());
    }
    add_baseline_and_warnings(result, job, group, own);
    if (group.baseline) {
        double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count();
        for (const TimedPhase& phase : result.timing.phases) {
            seconds -= phase.seconds;
        }
        result.timing.phases.push_back({"rounds", std::max(seconds, 0.0), result.timing.start == "warm"});
    }
    return result;
}

}  // namespace kernelpad
