#include "common/job/summary.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>

#include <fmt/core.h>

#include "common/job/excerpts.hpp"
#include "common/job/judge.hpp"
#include "common/text/text.hpp"
#include "common/text/utf8.hpp"

namespace kernelpad {
namespace {

constexpr std::size_t k_failure_text_bytes = 4096;
constexpr std::size_t k_cause_lines = 60;
constexpr std::size_t k_detail_lines = 24;
// A cause is made of parts, such as a spec or an exception, whose length the submission chooses.
constexpr std::size_t k_cause_part_width = 300;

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

std::string_view case_noun(const EvalResult& stage) {
    return row_of(stage.kind().value_or(StageKind::benchmark)).case_prefix;
}

StageSummary summarize_stage(const EvalResult& stage) {
    const std::vector<CaseResult> cases = stage.cases();
    const std::string_view count = stage.run->result.find(fmt::format("{}-count", case_noun(stage))).value_or("");
    const std::size_t announced = std::min(parse_number<std::size_t>(count).value_or(0), k_max_cases);
    return {.key = stage.key,
            .title = stage_title(stage),
            .passed_cases = static_cast<std::size_t>(std::ranges::count_if(cases, &CaseResult::has_passed)),
            .total_cases = cases.empty() ? 0 : std::max(announced, cases.size())};
}

void set_detail(JobFailure& failure, DetailKind kind, std::string_view text) {
    failure.detail = both_ends_of(text, k_detail_lines, k_failure_text_bytes);
    failure.detail_kind = failure.detail.empty() ? DetailKind::none : kind;
}

void set_cause(JobFailure& failure, std::string_view text) {
    failure.cause = both_ends_of(text, k_cause_lines, k_failure_text_bytes);
}

// Returns whether the harness named a case that failed.
bool explain_by_case(JobFailure& failure, const EvalResult& stage) {
    const std::vector<CaseResult> cases = stage.cases();
    const auto failed = std::ranges::find_if(cases, &CaseResult::has_failed);
    if (failed == cases.end()) {
        return false;
    }
    set_detail(failure, DetailKind::case_message, failed->message);
    // The audit gives its reason as the case's message too, where its line breaks are restored.
    if (failure.cause.empty() || failed->message == replace_all(stage.reason, "\\n", "\n")) {
        const std::string spec = printable_line(failed->spec, k_cause_part_width);
        const std::string message = printable_line(first_line(trim(failed->message)), k_cause_part_width);
        // A profile stage numbers its only case 0, whichever benchmark that is.
        const std::string number = stage.is_profile() ? "" : fmt::format(" {}", failed->index);
        failure.cause = fmt::format("{}{}{} failed{}", case_noun(stage), number, spec.empty() ? "" : " (" + spec + ")",
                                    message.empty() ? "" : ": " + message);
    }
    return true;
}

void explain_crash(JobFailure& failure, const RunResult& run) {
    // An exception that ends Python gives an exit code. Before a signal, a traceback was only logged.
    for (const std::string* output : {&run.err, &run.out}) {
        if (const std::optional<Traceback> traceback = run.exit_code < 0 ? std::nullopt : find_traceback(*output)) {
            set_detail(failure, DetailKind::traceback, traceback->text);
            if (!contains(failure.cause, traceback->exception)) {
                failure.cause = printable_line(traceback->exception, k_cause_part_width) +
                                (failure.cause.empty() ? "" : "; " + failure.cause);
            }
            return;
        }
    }
    // A private job shows no command, and not its true exit code.
    if (failure.cause.empty() && !run.command.empty()) {
        failure.cause = fmt::format("the harness ended with code {}", run.exit_code);
    }
}

void add_own_failures(std::vector<JobFailure>& failures, const Result& result) {
    const bool has_passed = result.verdict == Verdict::passed;
    const auto deciding =
        has_passed ? result.runs.end() : std::ranges::find(result.runs, result.verdict, &EvalResult::verdict);
    if (!has_passed) {
        failures.push_back(deciding == result.runs.end() ? JobFailure{.verdict = result.verdict}
                                                         : explain_failure(*deciding));
        if (!result.error.empty()) {
            set_cause(failures.back(), result.error);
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
        set_cause(failure, variant.reason);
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

void set_outcome(Summary& summary, const Result& result) {
    summary.title = title_of(result.verdict);
    if (result.verdict != Verdict::passed) {
        summary.outcome = was_not_carried_out(result.verdict) ? JobOutcome::not_carried_out : JobOutcome::failed;
    } else if (result.fails_gate()) {
        const bool is_slower = result.gate == Change::slower;
        summary.outcome = is_slower ? JobOutcome::gate_failed : JobOutcome::gate_undecided;
        summary.title = is_slower ? "Gate failed" : "Gate undecided";
        summary.caveat = gate_caveat(result);
    } else if (!summary.failures.empty()) {
        summary.outcome = JobOutcome::partly_passed;
        summary.title = "Partly passed";
        summary.caveat = partial_caveat(result, summary.failures);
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

// A bound must be rounded up. The margin keeps 1.1 from becoming 1.11.
std::string format_gain(double gain) {
    return fmt::format("{:g}", std::ceil((gain * 100) - 1e-6) / 100);
}

void set_audit_note(Summary& summary, const Audit& audit) {
    summary.audit_note = audit_warning(audit);
    summary.is_score_unverified = !summary.audit_note.empty();
    if (audit.status == AuditStatus::confirmed && audit.max_gain) {
        summary.audit_note = *audit.max_gain > 1
                                 ? fmt::format("the score is at most {} times too good", format_gain(*audit.max_gain))
                                 : "the score is no better than what the audit measured";
    }
}

}  // namespace

std::string audit_warning(const Audit& audit) {
    if (audit.status == AuditStatus::confirmed || audit.status == AuditStatus::refuted) {
        return {};
    }
    const std::string warning = audit.status == AuditStatus::inconclusive && audit.max_gain
                                    ? "the score is verified only to within a factor of " + format_gain(*audit.max_gain)
                                    : "the score is not verified";
    return audit.reason.empty() ? warning : fmt::format("{}: {}", warning, audit.reason);
}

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
    if (result.audit) {
        set_audit_note(summary, *result.audit);
    }
    set_outcome(summary, result);
    return summary;
}

JobFailure explain_failure(const EvalResult& stage) {
    JobFailure failure{.stage = stage.key, .verdict = stage.verdict};
    set_cause(failure, stage.reason);
    if (stage.compilation && !stage.compilation->success) {
        set_detail(failure, DetailKind::compiler, stage.compilation->out + stage.compilation->err);
        return failure;
    }
    // A crash or a time-out outranks a case that failed before it.
    const bool is_about_case = stage.verdict == Verdict::wrong_answer || stage.verdict == Verdict::invalid_result;
    if (!stage.run || (is_about_case && explain_by_case(failure, stage))) {
        return failure;
    }
    // A stage that never began repeats its reason there.
    set_detail(failure, DetailKind::standard_error, stage.run->err == stage.reason ? "" : stage.run->err);
    if (stage.verdict == Verdict::crashed) {
        explain_crash(failure, *stage.run);
    }
    return failure;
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
