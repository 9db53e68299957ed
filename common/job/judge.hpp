#pragma once

#include <optional>
#include <span>

#include "common/job/config.hpp"
#include "common/job/result.hpp"

namespace kernelpad {

// Works out the verdict of a stage that kernelbot's runner wrote. kernelpad's runner knows more, and writes its own.
[[nodiscard]] Verdict verdict_from_fields(const EvalResult& run);

// Gives the verdict of the first stage that did not pass. Profile stages count only when there are no others, so a
// profiler's failure never spoils the tests and benchmarks before it.
[[nodiscard]] Verdict overall_verdict(const std::vector<EvalResult>& runs);

// These verdicts say nothing about the submission.
[[nodiscard]] constexpr bool was_not_carried_out(Verdict verdict) {
    return verdict == Verdict::no_device || verdict == Verdict::cancelled || verdict == Verdict::error;
}

// An older runner or service ignores the keys of a config that it does not know. If it ignored the variants, the
// batch, the baseline or the sanitizer, it ran another job than was asked for, and this turns the result into an error.
void refuse_if_unheeded(Result& result, const Config& config);

// Both take at least one value, and all values must be positive.
[[nodiscard]] double geometric_mean(std::span<const double> values);
[[nodiscard]] double combine_times(std::span<const double> times, RankingBy ranking_by);

// Gives the score in seconds, if the leaderboard stage passed with a positive, finite mean for every case.
[[nodiscard]] std::optional<double> score_of(const Result& result, RankingBy ranking_by);

}  // namespace kernelpad
