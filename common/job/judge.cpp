#include "common/job/judge.hpp"

#include <algorithm>
#include <cmath>

#include "common/job/stages.hpp"

namespace kernelpad {
namespace {

std::string find_ignored_request(const Result& result, const Config& config) {
    if (result.variants.size() != config.variants.size()) {
        return "the runner does not know variants, and ran one plain job in their place";
    }
    if (config.batch && !result.candidates) {
        return "the runner does not know batches, and ran only the first candidate";
    }
    if (!config.batch && config.baseline && result.baseline.empty()) {
        return "the runner knows no baseline, and ran the job without one";
    }
    if (!config.batch && inputs_to_explore(config) > 0 && result.verdict == Verdict::passed && !result.exploration) {
        return "the runner cannot explore, and ran only the task's own cases";
    }
    if (config.checks_task && !result.task_check) {
        return "the runner cannot check a task, and only ran its reference";
    }
    return config.sanitize && result.sanitizer.empty() ? "the runner knows no sanitizer, and ran the tests without one"
                                                       : "";
}

}  // namespace

Verdict verdict_from_fields(const EvalResult& run) {
    if (run.compilation && !run.compilation->success) {
        return run.compilation->nvcc_found ? Verdict::compile_error : Verdict::error;
    }
    if (!run.run) {
        return Verdict::error;
    }
    if (!run.run->success) {
        return run.run->exit_code == k_exit_timed_out ? Verdict::timed_out : Verdict::crashed;
    }
    return run.run->passed ? Verdict::passed : Verdict::wrong_answer;
}

Verdict overall_verdict(const std::vector<EvalResult>& runs) {
    const bool only_profiles = std::ranges::all_of(runs, &EvalResult::is_profile);
    for (const EvalResult& run : runs) {
        if (run.verdict != Verdict::passed && (only_profiles || !run.is_profile())) {
            return run.verdict;
        }
    }
    return runs.empty() ? Verdict::error : Verdict::passed;
}

void refuse_if_unheeded(Result& result, const Config& config) {
    const std::string ignored = was_not_carried_out(result.verdict) ? "" : find_ignored_request(result, config);
    if (ignored.empty()) {
        return;
    }
    result.success = false;
    result.verdict = Verdict::error;
    result.error = ignored;
    result.hint = "update kernelpad on the runner, and on the service if there is one";
    result.runs.clear();
    result.variants.clear();
    result.score_seconds.reset();
    result.audit.reset();
    result.speedup.reset();
}

double geometric_mean(std::span<const double> values) {
    double mean_logarithm = 0;
    for (const double value : values) {
        mean_logarithm += std::log(value) / static_cast<double>(values.size());
    }
    return std::exp(mean_logarithm);
}

double combine_times(std::span<const double> times, RankingBy ranking_by) {
    if (ranking_by == RankingBy::geom) {
        return geometric_mean(times);
    }
    // Dividing each time first keeps the sum from overflowing. With `last` there is only one time.
    double mean = 0;
    for (const double time : times) {
        mean += time / static_cast<double>(times.size());
    }
    return mean;
}

std::optional<double> score_of(const Result& result, RankingBy ranking_by) {
    const EvalResult* ranked = result.find_run(StageKind::leaderboard);
    if (ranked == nullptr || !ranked->run || !ranked->run->success || !ranked->run->passed) {
        return std::nullopt;
    }
    const std::vector<CaseResult> cases = case_results(ranked->run->result, StageKind::leaderboard);
    const auto count = static_cast<double>(cases.size());
    if (cases.empty() || ranked->run->result.number("benchmark-count") != count ||
        cases.back().index != cases.size() - 1 || (ranking_by == RankingBy::last && cases.size() != 1)) {
        return std::nullopt;
    }

    std::vector<double> means;
    for (const CaseResult& one : cases) {
        if (!one.has_usable_mean()) {
            return std::nullopt;
        }
        means.push_back(*one.mean);
    }
    return combine_times(means, ranking_by) / 1e9;
}

}  // namespace kernelpad
