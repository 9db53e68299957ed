#include "runner/eval/private_result.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "common/job/excerpts.hpp"
#include "common/job/judge.hpp"
#include "common/job/sealed_result.hpp"
#include "common/job/summary.hpp"
#include "common/text/text.hpp"
#include "common/text/utf8.hpp"
#include "runner/eval/redact.hpp"

namespace kernelpad {
namespace {

// These keep the failure within the padding of a sealed result.
constexpr std::size_t k_failure_part_bytes = 2000;
constexpr std::size_t k_failure_part_lines = 30;

// kernelbot works the score out from each case's mean. All cases get the same rounded mean, so that a submission has
// only two digits in which it could spell the secret seed.
void add_rounded_score(ResultLines& lines, std::string_view count, double seconds) {
    const std::string mean = fmt::format("{:.1e}", std::clamp(seconds * 1e9, 1.0, 1e12));
    lines.set("benchmark-count", count);
    for (std::size_t i = 0; i < parse_number<std::size_t>(count).value_or(0); ++i) {
        lines.set(fmt::format("benchmark.{}.mean", i), mean);
    }
}

Result verdicts_and_rounded_score(const Result& result, RankingBy ranking_by) {
    Result unsealed{.success = result.success,
                    .error = result.error,
                    .system = result.system,
                    .verdict = result.verdict,
                    .audit = result.audit ? std::optional(Audit{result.audit->status}) : std::nullopt,
                    .isolation = result.isolation,
                    .task = result.task,
                    .machine = result.machine,
                    .warnings = {"this private job came with no result_key, so every time in it is the rounded score"}};
    if (std::string warning = unsealed.audit ? audit_warning(*unsealed.audit) : ""; !warning.empty()) {
        unsealed.warnings.push_back(std::move(warning));
    }
    for (const EvalResult& stage : result.runs) {
        EvalResult shown = verdict_only(stage);
        shown.start = shown.end = std::chrono::floor<std::chrono::minutes>(result.runs.front().start);
        if (shown.run) {
            if (stage.kind() == StageKind::leaderboard && result.score_seconds) {
                add_rounded_score(shown.run->result, stage.run->result.find("benchmark-count").value_or(""),
                                  *result.score_seconds);
            }
            shown.run->result.set("check", shown.run->passed ? "pass" : "fail");
        }
        unsealed.runs.push_back(std::move(shown));
    }
    unsealed.score_seconds = score_of(unsealed, ranking_by);
    return unsealed;
}

}  // namespace

std::string describe_failure(const EvalResult& full) {
    const JobFailure failure = explain_failure(full);
    std::string text = fmt::format("{}: {}", full.key, name_of(full.verdict));
    for (const std::string& part : {failure.cause, failure.cause.ends_with(failure.detail) ? "" : failure.detail}) {
        if (!part.empty()) {
            text += '\n' + printable(both_ends_of(part, k_failure_part_lines, k_failure_part_bytes));
        }
    }
    return text;
}

Result fit_to_publish(const Result& result, const Config& config) {
    return config.result_key.empty() ? verdicts_and_rounded_score(result, config.ranking_by)
                                     : seal_result(result, config);
}

}  // namespace kernelpad
