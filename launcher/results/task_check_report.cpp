#include "launcher/results/task_check_report.hpp"

#include <fmt/core.h>

#include "common/job/summary.hpp"

namespace kernelpad {
namespace {

Document::Heading heading_of_check(std::string_view task, TaskStatus status) {
    switch (status) {
    case TaskStatus::sound:
        return {fmt::format("{}: sound: the right answer passes, and the wrong ones fail", task), Document::Tone::good};
    case TaskStatus::blind:
        return {fmt::format("{}: blind: a wrong kernel can pass", task), Document::Tone::bad};
    case TaskStatus::broken:
        return {fmt::format("{}: broken: a right kernel can fail", task), Document::Tone::bad};
    case TaskStatus::untried:
        return {fmt::format("{}: untried: the right answer passes", task), Document::Tone::warning};
    }
    unreachable();
}

std::string outcome_of_trial(const CheckerTrial& trial) {
    if (trial.tried == 0) {
        return "does not apply";
    }
    return trial.accepted.empty() ? "refused"
                                  : fmt::format("{} in {} of {} cases", trial.is_fault ? "ACCEPTED" : "accepted",
                                                trial.accepted.size(), trial.tried);
}

}  // namespace

Document describe_task_check(std::string_view task, const Result& result) {
    const TaskCheck& check = result.task_check.value();
    Document document;
    document.blocks.emplace_back(heading_of_check(task, check.status));
    if (!check.trials.empty()) {
        Table table{.columns = {{"The checker was given"}, {"Outcome"}}};
        for (const CheckerTrial& trial : check.trials) {
            table.rows.push_back({trial.description, outcome_of_trial(trial)});
        }
        document.table(std::move(table));
    }
    if (check.inputs_depend_on_seed) {
        document.line(*check.inputs_depend_on_seed ? "The inputs depend on the seed."
                                                   : "The inputs do not depend on the seed.");
    }
    for (const std::string& problem : check.problems) {
        document.line("problem: " + problem, Document::Tone::bad);
    }
    for (const JobFailure& failure : summarize(result).failures) {
        document.excerpt(failure.detail);
    }
    for (const std::string& note : check.notes) {
        document.line("note: " + note, Document::Tone::warning);
    }
    return document;
}

}  // namespace kernelpad
