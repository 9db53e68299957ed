#include "runner/eval/redact.hpp"

#include <cmath>

#include <fmt/format.h>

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

void add_times(ResultLines& lines, const std::string& prefix, const CaseResult& one) {
    for (const auto& [name, time] : {std::pair{"mean", one.mean},
                                     {"median", one.median},
                                     {"std", one.std_dev},
                                     {"err", one.std_error},
                                     {"best", one.best},
                                     {"worst", one.worst}}) {
        if (time && std::isfinite(*time)) {
            lines.set(prefix + name, fmt::format("{}", *time));
        }
    }
}

// The runner spells every key and value, so the harness's own text cannot get through.
ResultLines redacted_lines(const RunResult& run, const Stage& stage) {
    const std::string kind = row_of(stage.kind).case_prefix;
    std::vector<CaseResult> cases = case_results(run.result, stage.kind);
    std::erase_if(cases, [&](const CaseResult& one) {
        return one.index >= stage.cases.size() || (one.status.empty() && !one.mean);
    });
    const std::vector<std::optional<std::size_t>> positions = match_cases(cases, stage.cases);

    ResultLines lines;
    // A harness may rank only some of its cases. For a stage that passed, the runner has checked which.
    lines.set(kind + "-count", std::to_string(run.passed ? cases.size() : stage.cases.size()));
    for (std::size_t i = 0; i < cases.size(); ++i) {
        const CaseResult& one = cases[i];
        const std::string prefix = fmt::format("{}.{}.", kind, one.index);
        if (const std::optional<std::size_t> position = positions[i]) {
            lines.set(prefix + "spec", case_line(stage.cases[*position]));
        }
        if (!one.status.empty()) {
            lines.set(prefix + "status", one.has_passed() ? "pass" : "fail");
        }
        // A failed stage has no score, so its numbers would serve only to carry a message.
        if (run.passed && row_of(stage.kind).is_timed) {
            add_times(lines, prefix, one);
        }
    }
    lines.set("check", run.passed ? "pass" : "fail");
    return lines;
}

}  // namespace

EvalResult verdict_only(const EvalResult& full) {
    // The reasons for these two verdicts are the runner's own words.
    const bool is_our_fault = full.verdict == Verdict::no_device || full.verdict == Verdict::error;
    EvalResult shown{.key = full.key, .verdict = full.verdict, .reason = is_our_fault ? full.reason : ""};
    if (full.compilation) {
        shown.compilation = CompileResult{.nvcc_found = full.compilation->nvcc_found,
                                          .nvcc_version = full.compilation->nvcc_version,
                                          .success = full.compilation->success,
                                          .exit_code = full.compilation->success ? 0 : 1};
    }
    if (full.run) {
        shown.run = RunResult{.success = full.verdict == Verdict::passed || full.verdict == Verdict::wrong_answer,
                              .passed = full.run->passed,
                              .exit_code = exit_code_for(full.verdict)};
    }
    return shown;
}

EvalResult redacted(const EvalResult& full, const Stage& stage) {
    EvalResult shown = verdict_only(full);
    shown.start = full.start;
    shown.end = full.end;
    shown.warnings = full.warnings;
    shown.gpu_state = full.gpu_state;
    if (shown.run) {
        shown.run->duration_seconds = full.run->duration_seconds;
        shown.run->result = redacted_lines(*full.run, stage);
    }
    return shown;
}

}  // namespace kernelpad
