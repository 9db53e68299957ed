#include "runner/check/trial_findings.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "runner/check/input_plan.hpp"

namespace kernelpad {
namespace {

struct TrialRow {
    std::string_view name;
    std::string_view description;
    // What to change if the checker accepts it. It is empty for an output that may well pass.
    std::string_view advice;
};

constexpr std::array k_trials{
    TrialRow{"zeros", "zeros",
             "lower the absolute tolerance to well below the answer's values, or choose inputs with larger answers"},
    TrialRow{"input", "the input itself",
             "generate inputs that the kernel has to change, such as values of both signs, or tighten the tolerance"},
    TrialRow{"other_seed", "another seed's answer",
             "tighten the tolerance, or generate inputs whose answers differ by more than it"},
    TrialRow{"last_row", "the answer with its last row spoilt",
             "compare every value of every output, with a tolerance well below the values, and let NaN fail"},
    TrialRow{"cut_short", "the answer cut short", "compare the lengths too, since zip() stops at the shorter one"},
    TrialRow{"few_percent", "the answer 5% off",
             "lower the relative tolerance, and keep the absolute one well below 5% of the answer's values"},
    TrialRow{"nan", "NaN", "test that the error is within the tolerance, since NaN is never above it"},
    TrialRow{"float32", "the answer rounded to float32", ""},
    TrialRow{"float16", "the answer rounded to float16", ""},
    TrialRow{"bfloat16", "the answer rounded to bfloat16", ""},
};

constexpr std::string_view k_advice_on_large_seeds =
    "it does so for large seeds, as ranked jobs have, so use the seed only to seed a random generator";

std::string places_of(const std::vector<std::string>& specs) {
    return specs.size() == 1 ? fmt::format("case ({})", specs.front())
                             : fmt::format("{} cases, such as ({})", specs.size(), specs.back());
}

class TrialJudge {
public:
    TrialJudge(const Config& config, std::span<const Case> cases, const ResultLines& lines)
        : m_config(config), m_cases(cases), m_lines(lines) {}

    TaskCheck judge() {
        // The harness has passed the task, so if nothing works here, it calls the task's functions in another way.
        if (specs_with("works", "True").empty()) {
            const std::string_view why =
                m_lines.find("obstacle").value_or(find(0, "failure").value_or(find(0, "skipped").value_or("")));
            return {.notes = {fmt::format("the checker could not be tried: {}", why)}};
        }
        for (std::size_t index = 0; index < m_cases.size(); ++index) {
            if (const std::optional<std::string_view> failure = find(index, "failure")) {
                m_check.problems.push_back(fmt::format(
                    "in case ({}), the task fails for some seeds, and a right kernel would too: {}; mend the generator "
                    "or the reference, or widen the tolerance",
                    case_line(m_cases[index]), *failure));
            } else if (const std::optional<std::string_view> skipped = find(index, "skipped")) {
                m_check.notes.push_back(
                    fmt::format("the case ({}) could not be tried: {}", case_line(m_cases[index]), *skipped));
            }
        }
        const bool is_broken = !m_check.problems.empty();
        judge_seeds();
        for (const TrialRow& row : k_trials) {
            judge_trial(row);
        }
        m_check.status = is_broken                  ? TaskStatus::broken
                         : m_check.problems.empty() ? TaskStatus::sound
                                                    : TaskStatus::blind;
        if (m_check.status == TaskStatus::sound &&
            std::ranges::count(m_check.trials, 0, &CheckerTrial::tried) == std::ssize(k_trials)) {
            m_check.status = TaskStatus::untried;
            m_check.notes.emplace_back("the checker could not be tried: no wrong output can be made from the answer");
        }
        return std::move(m_check);
    }

private:
    [[nodiscard]] std::optional<std::string_view> find(std::size_t index, std::string_view key) const {
        return m_lines.find(fmt::format("{}.{}", index, key));
    }

    [[nodiscard]] std::vector<std::string> specs_with(std::string_view key, std::string_view value) const {
        std::vector<std::string> specs;
        for (std::size_t index = 0; index < m_cases.size(); ++index) {
            if (find(index, key) == value) {
                specs.push_back(case_line(m_cases[index]));
            }
        }
        return specs;
    }

    // One test may well be trivial, such as the softmax of a single number. A benchmark may not, and nor may all tests.
    [[nodiscard]] bool matters(std::string_view key, std::string_view value) const {
        const auto has_it = [&](const Case& parameters) {
            const auto same = std::ranges::find(m_cases, without_seed(parameters), without_seed);
            return find(static_cast<std::size_t>(same - m_cases.begin()), key) == value;
        };
        return std::ranges::any_of(m_config.benchmarks, has_it) ||
               (!m_config.tests.empty() && std::ranges::all_of(m_config.tests, has_it));
    }

    void judge_seeds() {
        const std::vector<std::string> fixed = specs_with("varies", "False");
        if (!fixed.empty() || !specs_with("varies", "True").empty()) {
            m_check.inputs_depend_on_seed = !matters("varies", "False");
        }
        if (m_check.inputs_depend_on_seed == false) {
            m_check.problems.push_back(
                fmt::format("the input is the same for every seed in {}, so a kernel could remember the answer; draw "
                            "it from the seed that the generator is given",
                            places_of(fixed)));
        }
    }

    void judge_trial(const TrialRow& row) {
        CheckerTrial trial{.name = std::string(row.name),
                           .description = std::string(row.description),
                           .accepted = specs_with(row.name, "accepted"),
                           .is_fault = !row.advice.empty() && matters(row.name, "accepted")};
        trial.tried = trial.accepted.size() + specs_with(row.name, "refused").size();
        const bool is_explained = row.name == "other_seed" && m_check.inputs_depend_on_seed == false;
        if (trial.is_fault && !is_explained) {
            const bool needs_large_seed =
                specs_with(fmt::format("{}.with_small_seeds", row.name), "refused") == trial.accepted;
            m_check.problems.push_back(fmt::format("the checker accepts {} in {}; {}", row.description,
                                                   places_of(trial.accepted),
                                                   needs_large_seed ? k_advice_on_large_seeds : row.advice));
        } else if (!trial.is_fault && !row.advice.empty() && !trial.accepted.empty()) {
            m_check.notes.push_back(fmt::format("the checker accepts {} in {}, but in no benchmark", row.description,
                                                places_of(trial.accepted)));
        }
        m_check.trials.push_back(std::move(trial));
    }

    const Config& m_config;
    std::span<const Case> m_cases;
    const ResultLines& m_lines;
    TaskCheck m_check;
};

}  // namespace

TaskCheck judge_trials(const Config& config, std::span<const Case> cases, const ResultLines& lines) {
    return TrialJudge(config, cases, lines).judge();
}

}  // namespace kernelpad
