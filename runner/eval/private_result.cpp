#include "runner/eval/private_result.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "common/job/judge.hpp"
#include "common/job/sealed_result.hpp"
#include "common/text/text.hpp"
#include "common/text/utf8.hpp"

namespace kernelpad {
namespace {

constexpr std::size_t k_failure_part_bytes = 1500;

// kernelbot works the score out from each case's mean. Giving all the same one leaves a submission one number to
// choose.
void add_rounded_score(ResultLines& lines, std::string_view count, double seconds) {
    const std::string mean = fmt::format("{:.1e}", std::clamp(seconds * 1e9, 1.0, 1e12));
    lines.set("benchmark-count", count);
    for (std::size_t i = 0; i < parse_number<std::size_t>(count).value_or(0); ++i) {
        lines.set(fmt::format("benchmark.{}.mean", i), mean);
    }
}

Result coarsened(const Result& result, RankingBy ranking_by) {
    Result coarse{.success = result.success,
                  .error = result.error,
                  .system = result.system,
                  .verdict = result.verdict,
                  .audit = result.audit ? std::optional(Audit{result.audit->status}) : std::nullopt,
                  .isolation = result.isolation,
                  .task = result.task,
                  .machine = result.machine,
                  .warnings = {"this private job came with no result_key, so every time in it is the rounded score"}};
    for (const EvalResult& stage : result.runs) {
        const WallTime start = std::chrono::floor<std::chrono::minutes>(result.runs.front().start);
        EvalResult shown{.key = stage.key,
                         .start = start,
                         .end = start,
                         .compilation = stage.compilation,
                         .verdict = stage.verdict,
                         .reason = stage.reason};
        if (stage.run) {
            RunResult run{
                .success = stage.run->success, .passed = stage.run->passed, .exit_code = stage.run->exit_code};
            if (stage.kind() == StageKind::leaderboard && result.score_seconds) {
                add_rounded_score(run.result, stage.run->result.find("benchmark-count").value_or(""),
                                  *result.score_seconds);
            }
            run.result.set("check", run.passed ? "pass" : "fail");
            shown.run = std::move(run);
        }
        coarse.runs.push_back(std::move(shown));
    }
    coarse.score_seconds = score_of(coarse, ranking_by);
    return coarse;
}

}  // namespace

std::string describe_failure(const EvalResult& full) {
    std::string text = fmt::format("{}: {}", full.key, name_of(full.verdict));
    const auto add = [&text](std::string_view part) {
        if (!trim(part).empty()) {
            text += '\n' + printable(clean_utf8(trim(part).substr(0, k_failure_part_bytes)));
        }
    };
    add(full.reason);
    if (full.compilation && !full.compilation->success) {
        add(full.compilation->out + full.compilation->err);
    } else if (full.run) {
        const std::vector<CaseResult> cases = case_results(full.run->result, full.kind().value_or(StageKind::test));
        if (const auto failed = std::ranges::find(cases, "fail", &CaseResult::status); failed != cases.end()) {
            add(fmt::format("case {}: {}", failed->index, failed->message));
        }
        // A traceback ends with its cause.
        const std::string_view err = full.run->err;
        add(err == full.reason ? "" : err.substr(err.size() - std::min(err.size(), k_failure_part_bytes)));
    }
    return text;
}

Result fit_to_publish(const Result& result, const Config& config) {
    return config.result_key.empty() ? coarsened(result, config.ranking_by) : seal_result(result, config);
}

}  // namespace kernelpad
