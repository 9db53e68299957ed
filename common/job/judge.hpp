#pragma once

#include <optional>

#include "common/job/config.hpp"
#include "common/job/result.hpp"

namespace kernelpad {

// From kernelbot's fields alone. kernelpad's runner knows more and writes its own.
[[nodiscard]] Verdict verdict_from_fields(const EvalResult& run);

// That of the first run that did not pass. Profile runs count only when there are no others,
// so a profiler's failure never spoils the tests and benchmarks before it.
[[nodiscard]] Verdict overall_verdict(const std::vector<EvalResult>& runs);

// In seconds. Nothing unless the leaderboard stage passed with a positive, finite mean for every case.
[[nodiscard]] std::optional<double> score_of(const Result& result, RankingBy ranking_by);

}  // namespace kernelpad
