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
    // Where no case tells it.
    std::string reason;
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

// `result` is that of the plan's job, if it has one.
[[nodiscard]] GatedTask judge_task(const GatePlan& plan, std::optional<Result> result, double threshold_percent);

// One table for all tasks, then what failed, then the conclusion.
[[nodiscard]] Document describe_gate(const GateOutcome& outcome);
[[nodiscard]] json::object to_json(const GateOutcome& outcome);

}  // namespace kernelpad
