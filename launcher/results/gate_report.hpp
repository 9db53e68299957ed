#pragma once

#include "common/job/paired.hpp"
#include "launcher/results/document.hpp"
#include "launcher/task/gate_plan.hpp"

namespace kernelpad {

struct GatedCase {
    PairedCase times;
    GateStatus status;
};

struct GatedTask {
    std::string task;
    GateStatus status;
    // Why the task has its status, if its cases do not show that.
    std::string reason;
    // These two are as in GatePlan.
    std::string renamed_from;
    bool expects_comparison = false;
    std::size_t rounds = 0;
    std::vector<GatedCase> cases;
    std::optional<Result> result;
};

struct GateOutcome {
    std::string against;
    double threshold_percent = 0;
    std::vector<GatedTask> tasks;

    [[nodiscard]] GateStatus status() const;
};

// A plan that needs no job has no `result`.
[[nodiscard]] GatedTask judge_task(const GatePlan& plan, std::optional<Result> result, double threshold_percent);

// The report has one table for all tasks, then what failed, then the conclusion.
[[nodiscard]] Document describe_gate(const GateOutcome& outcome);
using WriteResult = json::object (*)(const Result&);
[[nodiscard]] json::object to_json(const GateOutcome& outcome, WriteResult write_result);

}  // namespace kernelpad
