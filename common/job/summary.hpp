#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "common/job/paired.hpp"
#include "common/job/result.hpp"

// This is the one place that interprets a result: how the job ended, which stage decided that, and why. The terminal,
// the job's page, Discord and the bot only lay the summary out.
//
// A summary is always derived from the result and never read from a file. So every result has one, whoever wrote it,
// and it can neither contradict the result nor tell more than the result does.
namespace kernelpad {

// The first four all have the verdict `passed`. `partly_passed` means that a variant or a profile stage failed.
enum class JobOutcome { passed, partly_passed, gate_undecided, gate_failed, failed, not_carried_out };

template <>
struct EnumNames<JobOutcome> {
    static constexpr std::string_view noun = "outcome";
    static constexpr std::array names{"passed",      "partly_passed", "gate_undecided",
                                      "gate_failed", "failed",        "not_carried_out"};
};

// Where a failure's detail comes from.
enum class DetailKind { none, compiler, case_message, traceback, standard_error };

template <>
struct EnumNames<DetailKind> {
    static constexpr std::string_view noun = "kind of detail";
    static constexpr std::array names{"none", "compiler", "case_message", "traceback", "standard_error"};
};

// Why the job, one of its stages or one of its variants did not pass. The texts may quote the submission, and each has
// a few KiB at most.
struct JobFailure {
    // This is set if the failure is a variant's, and not the job's own.
    std::optional<std::string> variant;
    // The stage's key in `runs`. A job that was cancelled or never reached a runner may have none.
    std::optional<std::string> stage;
    // The index of the stage's case whose message the cause and the detail tell.
    std::optional<std::size_t> case_index;
    Verdict verdict = Verdict::error;
    // The first line can stand alone. It is empty if the verdict and the detail say all that is known.
    std::string cause;
    // The part of the output that explains the cause. It is empty if it would only repeat that.
    std::string detail;
    DetailKind detail_kind = DetailKind::none;
};

struct StageSummary {
    std::string key;
    // For example "Tests" or "Profile of benchmark 2".
    std::string title;
    std::size_t passed_cases = 0;
    // This includes the cases that the harness announced and never reached. It is 0 if the harness reported no case.
    std::size_t total_cases = 0;
};

struct Summary {
    JobOutcome outcome = JobOutcome::not_carried_out;
    // The heading, such as "Wrong answer" or "Gate failed".
    std::string title;
    // What keeps a job with the verdict `passed` from being a plain pass, such as "2 of 5 variants failed".
    std::string caveat;
    // In the order to show them. Unless the job passed, the first is the one that decided its verdict.
    std::vector<JobFailure> failures;
    // The stages whose harness was started, in the order they ran.
    std::vector<StageSummary> stages;
    // The key of the stage whose `compilation` is the job's build.
    std::optional<std::string> build_stage;
    // The key of timed_stage().
    std::optional<std::string> timed_stage;
    // For each variant, what to know about its time beside the first one's, or "".
    std::vector<std::string> variant_notes;
    // The name of a sweep's winner.
    std::optional<std::string> best_variant;
    // A gate's cases, if both sides passed.
    std::vector<PairedCase> compared_cases;
    // For example "2.31 times as fast as the reference (2.28 to 2.35)", or "".
    std::string speedup_note;
    // For example "10 candidates: 7 right, 3 right and faster", or "".
    std::string batch_note;
    // Whole sentences on what the audit checked and whether the score stands, or "". Only `failures` tells why a job
    // was refuted.
    std::string audit_note;
    // A shorter form of that note, if the audit neither confirmed nor refuted the score.
    std::string audit_warning;
    // Whether there is such a warning. It is all that may be told of a private job's audit.
    bool is_score_unverified = false;
    // The result's warnings, without the audit's.
    std::vector<std::string> warnings;

    // Finds the failure of one of the job's own stages.
    [[nodiscard]] const JobFailure* find_failure(std::string_view stage) const;
};

[[nodiscard]] Summary summarize(const Result& result);

// The stage must not have passed.
[[nodiscard]] JobFailure explain_failure(const EvalResult& stage);

// Cuts a text to the size that a failure's cause may have.
[[nodiscard]] std::string cut_cause(std::string_view text);

// Gives a stage's cases as its harness reported them. The audit also marks one as failed, since kernelbot reads nothing
// else. Here that mark has no message, and it stays only if the audit refuted that very case.
[[nodiscard]] std::vector<CaseResult> shown_cases(const EvalResult& stage);

// Gives the first case that failed, if any did.
[[nodiscard]] std::optional<CaseResult> first_failed_case(const EvalResult& stage);

// Gives one line, such as "test 1 (n: 128) failed: " and then the start of the message.
[[nodiscard]] std::string describe_failed_case(const EvalResult& stage, const CaseResult& one);

// Gives "2.31x (2.28 to 2.35)".
[[nodiscard]] std::string format_speedup(const Speedup& speedup);

// summarize() fills the members of the same names with these.
[[nodiscard]] std::string speedup_note(const Speedup& speedup, std::string_view baseline);
[[nodiscard]] std::string batch_note(const std::vector<CandidateResult>& candidates);
[[nodiscard]] std::string audit_note(const Audit& audit);

// Gives "Wrong answer" for `wrong_answer`.
[[nodiscard]] std::string title_of(Verdict verdict);

// Finds the stage whose times stand for the job: the ranked one if the job got that far, and otherwise the benchmarks.
// There is none if the audit refuted the times.
[[nodiscard]] const EvalResult* timed_stage(const Result& result);
// Gives the cases that passed with a usable mean.
[[nodiscard]] std::vector<CaseResult> timed_cases(const EvalResult& stage);

// These give the result's key `summary`, and a stage's key `cases`.
[[nodiscard]] json::object to_json(const Summary& summary);
[[nodiscard]] json::array cases_to_json(const EvalResult& stage);

}  // namespace kernelpad
