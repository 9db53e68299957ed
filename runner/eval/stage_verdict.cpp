#include "runner/eval/stage_verdict.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include <fmt/format.h>

#include "common/text/text.hpp"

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
        // Some harnesses report a benchmark that failed as a test.
        return std::ranges::any_of(std::array{m_stage.kind, StageKind::test}, [&](StageKind kind) {
            return std::ranges::count(case_results(m_lines, kind), "fail", &CaseResult::status) > 0;
        });
    }

    // What is wrong with the report of a harness that says that it passed, or "".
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
        const auto positions = match_cases(case_results(m_lines, m_stage.kind), m_stage.cases);
        for (std::size_t i = 0; i < positions.size(); ++i) {
            if (positions[i] != i) {
                return case_name(i) + " is reported under the spec of another case";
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

std::optional<std::size_t> reported_count(const Stage& stage, const ResultLines& lines) {
    return parse_number<std::size_t>(lines.find(fmt::format("{}-count", row_of(stage.kind).case_prefix)).value_or(""));
}

Stage as_reported(const Stage& stage, const ResultLines& lines) {
    const std::vector<CaseResult> cases = case_results(lines, stage.kind);
    Stage reported = stage;
    reported.cases.clear();
    std::set<std::size_t> taken;
    for (const std::optional<std::size_t> position : match_cases(cases, stage.cases)) {
        if (!position || !taken.insert(*position).second || cases.back().index != cases.size() - 1) {
            return stage;
        }
        reported.cases.push_back(stage.cases[*position]);
    }
    return !reported.cases.empty() && reported_count(stage, lines) == reported.cases.size() ? reported : stage;
}

std::string whereabouts(const Stage& stage, const ResultLines& lines) {
    const Stage reported = as_reported(stage, lines);
    return StageReport(reported, lines).whereabouts();
}

Judgement judge_stage(const Stage& stage, const Ending& ending, const ResultLines& lines) {
    const Stage reported = as_reported(stage, lines);
    const StageReport report(reported, lines);
    const int code = exit_code_of(ending);
    if (code != 0 && code != k_exit_wrong_results) {
        Verdict verdict = Verdict::crashed;
        if (std::holds_alternative<Cancelled>(ending)) {
            verdict = Verdict::cancelled;
        } else if (std::holds_alternative<TimedOut>(ending)) {
            verdict = Verdict::timed_out;
        } else if (std::holds_alternative<ResultPipeOverflow>(ending)) {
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
