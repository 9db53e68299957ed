#include "common/job/summary.hpp"

#include <algorithm>
#include <cctype>

#include <fmt/core.h>

#include "common/job/judge.hpp"
#include "common/text/text.hpp"

namespace kernelpad {
namespace {

std::string words_of(Verdict verdict) {
    return replace_all(name_of(verdict), "_", " ");
}

std::string stage_title(const EvalResult& stage) {
    const std::optional<StageKind> kind = stage.kind();
    if (kind == StageKind::profile) {
        return "Profile of benchmark " + stage.key.substr(stage.key.find('.') + 1);
    }
    return kind ? row_of(*kind).title : stage.key;
}

// kernelbot needs a `run` even for a stage that never began, but that one has no command.
bool was_started(const EvalResult& stage) {
    return stage.run && (!stage.run->command.empty() || !stage.run->result.members().empty());
}

StageSummary summarize_stage(const EvalResult& stage) {
    const std::vector<CaseResult> cases = shown_cases(stage);
    const std::string_view noun = row_of(stage.kind().value_or(StageKind::benchmark)).case_prefix;
    const std::string_view count = stage.run->result.find(fmt::format("{}-count", noun)).value_or("");
    const std::size_t announced = std::min(parse_number<std::size_t>(count).value_or(0), k_max_cases);
    return {.key = stage.key,
            .title = stage_title(stage),
            .passed_cases = static_cast<std::size_t>(std::ranges::count_if(cases, &CaseResult::has_passed)),
            .total_cases = cases.empty() ? 0 : std::max(announced, cases.size())};
}

void add_own_failures(std::vector<JobFailure>& failures, const Result& result) {
    const bool has_passed = result.verdict == Verdict::passed;
    const auto deciding =
        has_passed ? result.runs.end() : std::ranges::find(result.runs, result.verdict, &EvalResult::verdict);
    if (!has_passed) {
        failures.push_back(deciding == result.runs.end() ? JobFailure{.verdict = result.verdict}
                                                         : explain_failure(*deciding));
        if (!result.error.empty()) {
            failures.back().cause = cut_cause(result.error);
        }
    }
    for (auto stage = result.runs.begin(); stage != result.runs.end(); ++stage) {
        if (stage->verdict != Verdict::passed && stage != deciding) {
            failures.push_back(explain_failure(*stage));
        }
    }
}

JobFailure explain_variant(const VariantResult& variant) {
    const auto stage = std::ranges::find(variant.runs, variant.verdict, &EvalResult::verdict);
    JobFailure failure = stage == variant.runs.end() ? JobFailure{.verdict = variant.verdict} : explain_failure(*stage);
    failure.variant = variant.name;
    if (failure.cause.empty()) {
        failure.cause = cut_cause(variant.reason);
    }
    return failure;
}

std::string note_on(const VariantResult& variant) {
    if (variant.verdict != Verdict::passed || !variant.change) {
        return {};
    }
    if (variant.is_within_noise) {
        return "within noise of the first";
    }
    return variant.change->low_percent ? "" : "too few rounds to tell";
}

std::string gate_caveat(const Result& result) {
    if (!result.variants.empty() && result.variants.front().verdict != Verdict::passed) {
        return fmt::format("the base failed ({}), so nothing could be compared",
                           words_of(result.variants.front().verdict));
    }
    return result.gate == Change::slower ? "a case is slower than in the base"
                                         : "the gate could not tell whether a case is slower than in the base";
}

std::string partial_caveat(const Result& result, const std::vector<JobFailure>& failures) {
    const JobFailure& first = failures.front();
    if (first.variant) {
        return fmt::format("{} of {} variants failed", failures.size(), result.variants.size());
    }
    const auto stage = std::ranges::find(result.runs, first.stage, &EvalResult::key);
    return fmt::format("the {} failed ({}){}", to_lower(stage_title(*stage)), words_of(first.verdict),
                       failures.size() > 1 ? fmt::format(", and so did {} more", failures.size() - 1) : "");
}

std::string task_caveat(const Result& result) {
    const TaskStatus status = result.task_check ? result.task_check->status : TaskStatus::untried;
    return status == TaskStatus::blind    ? "the task's checker accepts a wrong output"
           : status == TaskStatus::broken ? "the task is broken"
                                          : "";
}

void set_outcome(Summary& summary, const Result& result) {
    summary.title = title_of(result.verdict);
    if (result.verdict != Verdict::passed) {
        summary.outcome = was_not_carried_out(result.verdict) ? JobOutcome::not_carried_out : JobOutcome::failed;
    } else if (result.fails_gate()) {
        const bool is_slower = result.gate == Change::slower;
        summary.outcome = is_slower ? JobOutcome::gate_failed : JobOutcome::gate_undecided;
        summary.title = is_slower ? "Gate failed" : "Gate undecided";
        summary.caveat = gate_caveat(result);
    } else if (const std::string fault = task_caveat(result); !fault.empty() || !summary.failures.empty()) {
        summary.outcome = JobOutcome::partly_passed;
        summary.title = "Partly passed";
        summary.caveat = !fault.empty() ? fault : partial_caveat(result, summary.failures);
    } else {
        summary.outcome = JobOutcome::passed;
    }
}

// A job has one build, though each of kernelbot's stages repeats it.
std::optional<std::string> find_build_stage(const Result& result) {
    const auto built =
        std::ranges::find_if(result.runs, [](const EvalResult& stage) { return stage.compilation.has_value(); });
    if (built == result.runs.end()) {
        return std::nullopt;
    }
    // The runner words its own faults as a failed build, since kernelbot would show no other.
    const bool is_runners_fault =
        !built->compilation->success && built->verdict != Verdict::compile_error && !result.error.empty();
    return is_runners_fault ? std::nullopt : std::optional(built->key);
}

void compare_variants(Summary& summary, const Result& result) {
    const auto has_passed = [](const VariantResult& one) { return one.verdict == Verdict::passed; };
    const std::vector<VariantResult>& variants = result.variants;
    if (result.gate && variants.size() == 2 && std::ranges::all_of(variants, has_passed)) {
        summary.compared_cases = pair_cases(variants.front(), variants.back());
    } else if (!result.gate && result.verdict == Verdict::passed && !variants.empty() && has_passed(variants.front())) {
        summary.best_variant = variants.front().name;
    }
}

void add_notes(Summary& summary, const Result& result) {
    summary.speedup_note = result.speedup ? speedup_note(*result.speedup, result.baseline) : "";
    summary.batch_note = result.candidates ? batch_note(*result.candidates) : "";
    summary.warnings = result.warnings;
    if (result.audit) {
        summary.audit_note = audit_note(*result.audit);
        summary.audit_warning = audit_warning(*result.audit);
        summary.is_score_unverified = !summary.audit_warning.empty();
        std::erase(summary.warnings, summary.audit_warning);
    }
}

}  // namespace

const JobFailure* Summary::find_failure(std::string_view stage) const {
    const auto found =
        std::ranges::find_if(failures, [&](const JobFailure& one) { return !one.variant && one.stage == stage; });
    return found == failures.end() ? nullptr : &*found;
}

Summary summarize(const Result& result) {
    Summary summary{.build_stage = find_build_stage(result)};
    add_own_failures(summary.failures, result);
    for (const VariantResult& variant : result.variants) {
        summary.variant_notes.push_back(&variant == result.variants.data() ? "" : note_on(variant));
        if (variant.verdict != Verdict::passed) {
            summary.failures.push_back(explain_variant(variant));
        }
    }
    for (const EvalResult& stage : result.runs) {
        if (was_started(stage)) {
            summary.stages.push_back(summarize_stage(stage));
        }
    }
    if (const EvalResult* stage = timed_stage(result)) {
        summary.timed_stage = stage->key;
    }
    compare_variants(summary, result);
    add_notes(summary, result);
    set_outcome(summary, result);
    return summary;
}

std::string title_of(Verdict verdict) {
    std::string title = words_of(verdict);
    title.front() = static_cast<char>(std::toupper(title.front()));
    return title;
}

const EvalResult* timed_stage(const Result& result) {
    if (result.audit && result.audit->status == AuditStatus::refuted) {
        return nullptr;
    }
    for (const StageKind kind : {StageKind::leaderboard, StageKind::benchmark}) {
        if (const EvalResult* stage = result.find_run(kind); stage != nullptr && stage->run) {
            return stage;
        }
    }
    return nullptr;
}

std::vector<CaseResult> timed_cases(const EvalResult& stage) {
    std::vector<CaseResult> cases = stage.cases();
    std::erase_if(cases, [](const CaseResult& one) { return !one.is_timed(); });
    return cases;
}

}  // namespace kernelpad
