#include "launcher/results/gate_report.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "common/job/judge.hpp"
#include "common/text/text.hpp"
#include "common/text/utf8.hpp"
#include "launcher/results/stage_report.hpp"
#include "launcher/results/variant_report.hpp"

namespace kernelpad {
namespace {

GateStatus status_of(Change change) {
    return parse_enum<GateStatus>(name_of(change));
}

GateStatus status_of_case(const PairedCase& one, double threshold_percent) {
    if (!one.change) {
        return one.after_ns ? GateStatus::new_ : GateStatus::removed;
    }
    return status_of(judge_change(*one.change, threshold_percent));
}

void judge_pair(GatedTask& task, const Result& result, double threshold_percent) {
    const VariantResult& base = result.variants.front();
    const VariantResult& fresh = result.variants.back();
    if (base.verdict != Verdict::passed) {
        task.status = was_not_carried_out(base.verdict) ? GateStatus::error : GateStatus::undecided;
        task.reason = fmt::format("the base ended as {}, so there is nothing to compare with", name_of(base.verdict));
        return;
    }
    task.status = std::max(task.status, status_of(result.gate.value_or(Change::undecided)));
    for (PairedCase& one : pair_cases(base, fresh)) {
        const GateStatus status = status_of_case(one, threshold_percent);
        task.rounds = one.change ? fresh.cases.front().times_ns.size() : task.rounds;
        task.cases.push_back({std::move(one), status});
    }
    if (task.rounds == 0) {
        task.reason = "no benchmark is on both sides";
    }
}

bool missed_every_comparison(const GateOutcome& outcome) {
    return std::ranges::any_of(outcome.tasks, &GatedTask::expects_comparison) &&
           std::ranges::all_of(outcome.tasks, [](const GatedTask& task) { return task.rounds == 0; });
}

Table gate_table(const GateOutcome& outcome) {
    using enum Table::Align;
    Table table{{{"task"},
                 {"case"},
                 {"base", right},
                 {"new", right},
                 {"change", right},
                 {"bounds", right},
                 {"rounds", right},
                 {"status"}}};
    const auto time = [](std::optional<double> ns) { return ns ? format_nanoseconds(*ns) : "-"; };
    for (const GatedTask& task : outcome.tasks) {
        for (const auto& [one, status] : task.cases) {
            table.rows.push_back({task.task, printable_line(one.spec, k_name_width), time(one.before_ns),
                                  time(one.after_ns), format_change(one.change), format_bounds(one.change),
                                  one.change ? std::to_string(task.rounds) : "-", std::string(name_of(status))});
        }
        if (!task.reason.empty()) {
            table.rows.push_back({task.task, "-", "-", "-", "-", "-", "-", std::string(name_of(task.status))});
        }
    }
    return table;
}

void add_task_notes(Document& document, const GatedTask& task) {
    if (!task.renamed_from.empty()) {
        document.line(fmt::format("{}: the base has it as {}", task.task, task.renamed_from), Document::Tone::plain);
    }
    if (!task.reason.empty()) {
        document.line(fmt::format("{}: {}", task.task, task.reason),
                      is_green(task.status) ? Document::Tone::plain : Document::Tone::bad);
    }
    if (!task.result) {
        return;
    }
    const Result& result = *task.result;
    if (Summary summary = summarize(result); !summary.failures.empty()) {
        JobFailure& failure = summary.failures.front();
        // The task's reason has quoted the error.
        if (!result.error.empty()) {
            failure.cause.clear();
        }
        add_failure(document, failure);
    }
    if (!result.hint.empty()) {
        document.detail("hint", result.hint);
    }
    for (const std::string& warning : result.warnings) {
        document.warning(fmt::format("{}: {}", task.task, warning));
    }
    if (result.workflow_run && !is_green(task.status)) {
        document.detail("run", result.workflow_run->html_url);
    }
}

std::string gate_conclusion(const GateOutcome& outcome) {
    const std::string rule = fmt::format("more than {:g}% slower than {}", outcome.threshold_percent, outcome.against);
    std::size_t uncompared = 0;
    for (const GatedTask& task : outcome.tasks) {
        uncompared += std::ranges::count(task.cases, GateStatus::removed, &GatedCase::status);
    }
    switch (outcome.status()) {
    case GateStatus::failed:
        return "Failed: a kernel does not pass";
    case GateStatus::slower:
        return "Regression: a case is " + rule;
    case GateStatus::error:
        return "Error: a task could not be measured";
    case GateStatus::undecided:
        return missed_every_comparison(outcome)
                   ? fmt::format("Undecided: {} has tasks, but nothing could be compared with them", outcome.against)
                   : "Undecided: could not tell whether a case is " + rule;
    case GateStatus::faster:
    case GateStatus::same:
        return "No regression: no case is " + rule +
               (uncompared > 0 ? fmt::format("; {} of the base's not compared", uncompared) : "");
    case GateStatus::new_:
    case GateStatus::removed:
        return "The tests pass, and nothing could be compared with " + outcome.against;
    }
    unreachable();
}

json::object change_json(const PairedChange& change) {
    return {{"percent", change.percent},
            {"low_percent", json_or_null(change.low_percent)},
            {"high_percent", json_or_null(change.high_percent)}};
}

json::object gated_case_json(const GatedCase& gated) {
    const std::optional<PairedChange>& change = gated.times.change;
    return {{"spec", gated.times.spec},
            {"status", name_of(gated.status)},
            {"before_ns", json_or_null(gated.times.before_ns)},
            {"after_ns", json_or_null(gated.times.after_ns)},
            {"change", change ? json::value(change_json(*change)) : json::value()}};
}

json::object gated_task_json(const GatedTask& task, WriteResult write_result) {
    return {{"task", task.task},
            {"status", name_of(task.status)},
            {"reason", task.reason},
            {"renamed_from", task.renamed_from},
            {"rounds", task.rounds},
            {"cases", json_array(task.cases, gated_case_json)},
            {"result", task.result ? json::value(write_result(*task.result)) : json::value()}};
}

}  // namespace

GateStatus GateOutcome::status() const {
    const GateStatus worst = std::ranges::max_element(tasks, {}, &GatedTask::status)->status;
    return missed_every_comparison(*this) ? std::max(worst, GateStatus::undecided) : worst;
}

GatedTask judge_task(const GatePlan& plan, std::optional<Result> result, double threshold_percent) {
    GatedTask task{.task = plan.task,
                   .status = plan.status,
                   .reason = plan.reason,
                   .renamed_from = plan.renamed_from,
                   .expects_comparison = plan.expects_comparison};
    if (result && result->verdict != Verdict::passed) {
        task.status = was_not_carried_out(result->verdict) ? GateStatus::error : GateStatus::failed;
        task.reason = fmt::format("{}{}{}", name_of(result->verdict), result->error.empty() ? "" : ", ", result->error);
    } else if (result && !result->variants.empty()) {
        judge_pair(task, *result, threshold_percent);
    }
    task.result = std::move(result);
    return task;
}

Document describe_gate(const GateOutcome& outcome) {
    Document document;
    document.table(gate_table(outcome));
    for (const GatedTask& task : outcome.tasks) {
        add_task_notes(document, task);
    }
    const auto is_in_doubt = [](const GatedTask& task) {
        return std::ranges::count(task.cases, GateStatus::undecided, &GatedCase::status) > 0;
    };
    if (std::ranges::any_of(outcome.tasks, is_in_doubt)) {
        document.detail("hint", "an undecided case needs more rounds, a quieter machine or another threshold");
    }
    document.heading(gate_conclusion(outcome), is_green(outcome.status()) ? Document::Tone::good : Document::Tone::bad);
    return document;
}

json::object to_json(const GateOutcome& outcome, WriteResult write_result) {
    return {{"passed", is_green(outcome.status())},
            {"status", name_of(outcome.status())},
            {"against", outcome.against},
            {"threshold_percent", outcome.threshold_percent},
            {"tasks",
             json_array(outcome.tasks, [&](const GatedTask& task) { return gated_task_json(task, write_result); })}};
}

}  // namespace kernelpad
