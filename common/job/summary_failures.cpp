#include <algorithm>

#include <fmt/core.h>

#include "common/job/excerpts.hpp"
#include "common/job/summary.hpp"
#include "common/job/tracebacks.hpp"
#include "common/text/text.hpp"
#include "common/text/utf8.hpp"

namespace kernelpad {
namespace {

constexpr std::size_t k_failure_text_bytes = 4096;
constexpr std::size_t k_cause_lines = 60;
constexpr std::size_t k_detail_lines = 24;
// A cause is made of parts, such as a spec or an exception, whose length the submission chooses.
constexpr std::size_t k_cause_part_width = 300;
// A cause quotes at least this much of its exception unchanged.
constexpr std::size_t k_recognised_exception_bytes = 24;

// The harness protocol writes a line break as `\n`, and so does the audit where it quotes a checker.
std::string with_line_breaks(std::string_view text) {
    return replace_all(text, "\\n", "\n");
}

bool is_marked_by_audit(const EvalResult& stage, const CaseResult& one) {
    return stage.kind() == StageKind::leaderboard && one.has_failed() && !one.message.empty() &&
           one.message == with_line_breaks(stage.reason);
}

// A checker may give the first wrong value on a later line of its message.
std::string on_one_line(std::string_view message) {
    std::string joined;
    for (const std::string_view line : split_lines(start_of(trim(message), k_failure_text_bytes))) {
        joined.append(joined.empty() || trim(line).empty() ? "" : " ").append(trim(line));
    }
    return printable_line(joined, k_cause_part_width);
}

void set_detail(JobFailure& failure, DetailKind kind, std::string_view text) {
    const bool is_told = contains(failure.cause, trim(text));
    failure.detail = is_told ? "" : both_ends_of(text, k_detail_lines, k_failure_text_bytes);
    failure.detail_kind = failure.detail.empty() ? DetailKind::none : kind;
}

// Returns whether the audit ended the stage.
bool explain_by_audit(JobFailure& failure, const EvalResult& stage) {
    if (std::ranges::none_of(stage.cases(), [&](const CaseResult& one) { return is_marked_by_audit(stage, one); })) {
        return false;
    }
    const std::string reason = with_line_breaks(stage.reason);
    failure.cause = cut_cause(first_line(reason));
    set_detail(failure, DetailKind::case_message, std::string_view(reason).substr(first_line(reason).size()));
    if (const std::optional<CaseResult> failed = first_failed_case(stage)) {
        failure.case_index = failed->index;
    }
    return true;
}

// Returns whether the harness named a case that failed.
bool explain_by_case(JobFailure& failure, const EvalResult& stage) {
    const std::optional<CaseResult> failed = first_failed_case(stage);
    if (!failed) {
        return false;
    }
    failure.case_index = failed->index;
    if (failure.cause.empty()) {
        failure.cause = describe_failed_case(stage, *failed);
    }
    set_detail(failure, DetailKind::case_message, failed->message);
    return true;
}

// Gives the exception that ended the harness, for a result whose reason does not: one of kernelbot's or an older one.
std::string find_exception(const EvalResult& stage, const std::vector<Traceback>& tracebacks) {
    // An exception that ends Python gives exit code 1. Before any other ending, a traceback was only logged.
    if (stage.run->exit_code != 1 || tracebacks.empty()) {
        return {};
    }
    std::optional<std::size_t> index = find_uncaught(tracebacks, stage.run->command);
    if (!index && stage.reason.empty()) {
        index = tracebacks.size() - 1;
    }
    return index ? printable_line(first_line(tracebacks[*index].exception), k_cause_part_width) : "";
}

void explain_crash(JobFailure& failure, const EvalResult& stage) {
    const bool lacks_cause = stage.reason.empty() || stage.reason.starts_with("exited with code");
    for (const std::string* output : {&stage.run->err, &stage.run->out}) {
        const std::vector<Traceback> tracebacks = find_tracebacks(*output);
        const std::string exception = lacks_cause ? find_exception(stage, tracebacks) : "";
        if (!exception.empty()) {
            failure.cause = exception + (failure.cause.empty() ? "" : "; " + failure.cause);
        }
        // A pool raises its worker's exception again, and only the first of the two tracebacks shows the submission.
        const auto named = std::ranges::find_if(tracebacks, [&](const Traceback& one) {
            return failure.cause.starts_with(start_of(first_line(one.exception), k_recognised_exception_bytes));
        });
        if (named != tracebacks.end()) {
            set_detail(failure, DetailKind::traceback, named->text);
        }
        if (named != tracebacks.end() || !exception.empty()) {
            return;
        }
    }
    // A private job shows no command, and not its true exit code.
    if (failure.cause.empty() && !stage.run->command.empty()) {
        failure.cause = fmt::format("the harness ended with code {}", stage.run->exit_code);
    }
}

}  // namespace

std::string cut_cause(std::string_view text) {
    return both_ends_of(text, k_cause_lines, k_failure_text_bytes);
}

std::vector<CaseResult> shown_cases(const EvalResult& stage) {
    std::vector<CaseResult> cases = stage.cases();
    for (CaseResult& one : cases) {
        if (is_marked_by_audit(stage, one)) {
            const std::string own_refutation = fmt::format("refuted by the audit: in benchmark {} (", one.index);
            one.status = stage.reason.starts_with(own_refutation) ? "fail" : "pass";
            one.message.clear();
        }
    }
    return cases;
}

std::optional<CaseResult> first_failed_case(const EvalResult& stage) {
    std::vector<CaseResult> cases = shown_cases(stage);
    const auto failed = std::ranges::find_if(cases, &CaseResult::has_failed);
    return failed == cases.end() ? std::nullopt : std::optional(std::move(*failed));
}

std::string describe_failed_case(const EvalResult& stage, const CaseResult& one) {
    const std::string spec = printable_line(one.spec, k_cause_part_width);
    const std::string message = on_one_line(one.message);
    // A profile stage numbers its only case 0, whichever benchmark that is.
    const std::string number = stage.is_profile() ? "" : fmt::format(" {}", one.index);
    return fmt::format("{}{}{} failed{}", row_of(stage.kind().value_or(StageKind::benchmark)).case_prefix, number,
                       spec.empty() ? "" : " (" + spec + ")", message.empty() ? "" : ": " + message);
}

JobFailure explain_failure(const EvalResult& stage) {
    JobFailure failure{.stage = stage.key, .verdict = stage.verdict, .cause = cut_cause(stage.reason)};
    if (stage.compilation && !stage.compilation->success) {
        set_detail(failure, DetailKind::compiler, stage.compilation->out + stage.compilation->err);
        return failure;
    }
    // A crash or a time-out outranks a case that failed before it.
    const bool is_about_case = stage.verdict == Verdict::wrong_answer || stage.verdict == Verdict::invalid_result;
    if (!stage.run || explain_by_audit(failure, stage) || (is_about_case && explain_by_case(failure, stage))) {
        return failure;
    }
    set_detail(failure, DetailKind::standard_error, stage.run->err);
    if (stage.verdict == Verdict::crashed) {
        explain_crash(failure, stage);
    }
    return failure;
}

}  // namespace kernelpad
