#include "runner/eval/stage_verdict.hpp"

#include <cmath>

#include <fmt/format.h>

namespace kernelpad {
namespace {

class StageReport {
public:
    StageReport(const Stage& stage, const ResultLines& lines)
        : m_stage(stage), m_lines(lines), m_kind(row_of(stage.kind).case_prefix) {}

    // "in the test stage, in test 2 (n: 128)"
    [[nodiscard]] std::string whereabouts() const {
        const std::string stage = fmt::format("the {} stage", name_of(m_stage.kind));
        for (std::size_t i = m_stage.cases.size(); i-- > 0;) {
            if (field(i, "status") == "pass" || field(i, "mean")) {
                return fmt::format("in {}, after {}", stage, case_name(i));
            }
            if (field(i, "spec") || field(i, "status")) {
                return fmt::format("in {}, in {}", stage, case_name(i));
            }
        }
        return fmt::format("in {}, before the first case", stage);
    }

    [[nodiscard]] bool has_failed_case() const {
        for (std::size_t i = 0; i < m_stage.cases.size(); ++i) {
            if (field(i, "status") == "fail") {
                return true;
            }
        }
        return false;
    }

    // Of a harness that says that it passed. "" if all is there.
    [[nodiscard]] std::string flaw() const {
        if (m_stage.kind == StageKind::profile) {
            return {};
        }
        if (m_lines.find(m_kind + "-count") != std::to_string(m_stage.cases.size())) {
            return fmt::format("{}-count is missing or is not {}", m_kind, m_stage.cases.size());
        }
        // The score goes by the cases that were reported, and there is none unless they are the task's.
        if (const std::vector<CaseResult> cases = case_results(m_lines, m_stage.kind);
            !cases.empty() && cases.back().index >= m_stage.cases.size()) {
            return fmt::format("the harness reported {} {}, and the stage has only {}", m_kind, cases.back().index,
                               m_stage.cases.size());
        }
        for (std::size_t i = 0; i < m_stage.cases.size(); ++i) {
            if (const std::string flaw = flaw_of_case(i); !flaw.empty()) {
                return case_name(i) + " " + flaw;
            }
        }
        return {};
    }

private:
    [[nodiscard]] std::string flaw_of_case(std::size_t index) const {
        const std::optional<std::string_view> status = field(index, "status");
        if (status && status != "pass") {
            return "has a status that is neither pass nor fail";
        }
        if (!row_of(m_stage.kind).is_timed) {
            return status ? "" : "has no status";
        }
        const std::optional<double> mean = m_lines.number(key(index, "mean"));
        if (!mean || !std::isfinite(*mean) || *mean <= 0) {
            return field(index, "mean") ? "has a mean that is not a positive, finite number" : "has no mean";
        }
        for (const char* name : {"runs", "std", "err", "best", "worst"}) {
            if (field(index, name) && !m_lines.number(key(index, name))) {
                return fmt::format("has no number under '{}'", name);
            }
        }
        return {};
    }

    [[nodiscard]] std::string key(std::size_t index, std::string_view name) const {
        return fmt::format("{}.{}.{}", m_kind, index, name);
    }

    [[nodiscard]] std::optional<std::string_view> field(std::size_t index, std::string_view name) const {
        return m_lines.find(key(index, name));
    }

    [[nodiscard]] std::string case_name(std::size_t index) const {
        const std::size_t number = m_stage.kind == StageKind::profile ? m_stage.benchmark_index : index;
        return fmt::format("{} {} ({})", m_kind, number, case_line(m_stage.cases[index]));
    }

    const Stage& m_stage;
    const ResultLines& m_lines;
    std::string m_kind;
};

std::string_view meaning_of_exit_code(int code) {
    switch (code) {
    case 110:
        return " (a GPU call failed)";
    case 111:
        return " (no result pipe)";
    case 113:
        return " (it cannot read the cases)";
    default:
        return "";
    }
}

}  // namespace

Judgement judge_stage(const Stage& stage, const Ending& ending, const ResultLines& lines) {
    const StageReport report(stage, lines);
    const int code = exit_code_of(ending);
    if (code != 0 && code != k_exit_wrong_results) {
        Verdict verdict = Verdict::crashed;
        if (std::holds_alternative<Cancelled>(ending)) {
            verdict = Verdict::cancelled;
        } else if (std::holds_alternative<TimedOut>(ending)) {
            verdict = Verdict::timed_out;
        } else if (std::holds_alternative<Refused>(ending)) {
            verdict = Verdict::invalid_result;
        }
        return {verdict,
                fmt::format("{}{} {}", describe_ending(ending), meaning_of_exit_code(code), report.whereabouts())};
    }

    const std::optional<std::string_view> check = lines.find("check");
    if (report.has_failed_case()) {
        return {Verdict::wrong_answer, ""};
    }
    if (check == "fail" || code == k_exit_wrong_results) {
        return {Verdict::wrong_answer, "the harness reported wrong results but named no case"};
    }
    if (check != "pass") {
        return {Verdict::invalid_result, "the harness ended without a verdict " + report.whereabouts()};
    }
    std::string flaw = report.flaw();
    return {flaw.empty() ? Verdict::passed : Verdict::invalid_result, std::move(flaw)};
}

}  // namespace kernelpad
