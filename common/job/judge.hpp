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

// Neither the submission's doing nor its fault.
[[nodiscard]] constexpr bool was_not_carried_out(Verdict verdict) {
    return verdict == Verdict::no_device || verdict == Verdict::cancelled || verdict == Verdict::error;
}

// A runner or a service passes over the keys that it does not know. Makes an error of a result that for this reason
// answers another question than the config's.
void refuse_if_unheeded(Result& result, const Config& config);

// In seconds. Nothing unless the leaderboard stage passed with a positive, finite mean for every case.
[[nodiscard]] std::optional<double> score_of(const Result& result, RankingBy ranking_by);

}  // namespace kernelpad
