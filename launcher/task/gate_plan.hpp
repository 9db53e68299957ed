#pragma once

#include <array>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "launcher/task/prepared_job.hpp"

namespace kernelpad {

// The status of a case, a task or the whole gate. A whole has whichever status of its parts comes last in this list.
enum class GateStatus { removed, new_, same, faster, undecided, error, slower, failed };

template <>
struct EnumNames<GateStatus> {
    static constexpr std::string_view noun = "status";
    static constexpr std::array names{"removed", "new", "same", "faster", "undecided", "error", "slower", "failed"};
};

[[nodiscard]] constexpr bool is_green(GateStatus status) {
    return status < GateStatus::undecided;
}

struct GateRequest {
    std::vector<std::string> tasks;
    std::string against;
    std::optional<std::string> base_submission;
    // These options apply to both sides of every task.
    JobRequest job;
    Rounds rounds;
};

struct GatePlan {
    // This is the task's folder.
    std::string task;
    // The job has the two sides as variants, or else only tests the working tree. A removed task has no job.
    std::optional<PreparedJob> prepared;
    // For a job without variants, these give the status if its tests pass, and the reason why nothing is compared.
    GateStatus status = GateStatus::same;
    std::string reason;
    // This is the task's name in the base, if it had another one there.
    std::string renamed_from;
    // This is true if the base has, or may have, times for this task that the gate should have compared.
    bool expects_comparison = false;
};

// Reads each task from the working tree, through `prepare`, and from the revision. Throws bad input.
[[nodiscard]] std::vector<GatePlan> plan_gate(const GateRequest& request, const std::vector<Gpu>& gpus,
                                              const std::function<PreparedJob(const JobRequest&)>& prepare);

}  // namespace kernelpad
