#include "runner/eval/redact.hpp"

#include <cmath>

#include <fmt/format.h>

#include "runner/eval/stage_verdict.hpp"

namespace kernelpad {
namespace {

int exit_code_for(Verdict verdict) {
    switch (verdict) {
    case Verdict::passed:
        return 0;
    case Verdict::wrong_answer:
        return k_exit_wrong_results;
    case Verdict::timed_out:
        return k_exit_timed_out;
    default:
        return 1;
    }
}

// Every key and value is spelled by the runner, so the harness's own text cannot get through.
ResultLines redacted_lines(const RunResult& run, const Stage& stage) {
    const std::string kind = row_of(stage.kind).case_prefix;
    ResultLines lines;
    lines.set(kind + "-count", std::to_string(stage.cases.size()));
    for (std::size_t i = 0; i < stage.cases.size(); ++i) {
        const auto key = [&](std::string_view name) { return fmt::format("{}.{}.{}", kind, i, name); };
        const std::optional<std::string_view> status = run.result.find(key("status"));
        if (status || run.result.find(key("mean"))) {
            lines.set(key("spec"), case_line(stage.cases[i]));
        }
        if (status) {
            lines.set(key("status"), status == "pass" ? "pass" : "fail");
        }
        // A failed stage has no score, so its numbers would serve only to carry a message.
        for (const char* name : {"mean", "median", "std", "err", "best", "worst"}) {
            const std::optional<double> time = run.result.number(key(name));
            if (run.passed && row_of(stage.kind).is_timed && time && std::isfinite(*time)) {
                lines.set(key(name), fmt::format("{}", *time));
            }
        }
    }
    lines.set("check", run.passed ? "pass" : "fail");
    return lines;
}

}  // namespace

EvalResult redacted(const EvalResult& full, const Stage& stage) {
    // The reasons for these two are the runner's own.
    const bool our_fault = full.verdict == Verdict::no_device || full.verdict == Verdict::error;
    EvalResult shown{.key = full.key,
                     .start = full.start,
                     .end = full.end,
                     .verdict = full.verdict,
                     .reason = our_fault ? full.reason : "",
                     .warnings = full.warnings,
                     .gpu_state = full.gpu_state};
    if (full.compilation) {
        shown.compilation = CompileResult{.nvcc_found = full.compilation->nvcc_found,
                                          .nvcc_version = full.compilation->nvcc_version,
                                          .success = full.compilation->success,
                                          .exit_code = full.compilation->success ? 0 : 1};
    }
    if (full.run) {
        shown.run = RunResult{.success = full.verdict == Verdict::passed || full.verdict == Verdict::wrong_answer,
                              .passed = full.run->passed,
                              .exit_code = exit_code_for(full.verdict),
                              .duration_seconds = full.run->duration_seconds,
                              .result = redacted_lines(*full.run, stage)};
    }
    return shown;
}

}  // namespace kernelpad
