#pragma once

#include <array>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "launcher/task/draft.hpp"

namespace kernelpad {

// Of a case, a task or the whole gate, which has the last of its parts'.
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
    // For both sides of every task.
    JobRequest job;
    Rounds rounds;
};

struct GatePlan {
    // Its folder.
    std::string task;
    // The two sides as variants, or else the working tree's tests alone. Nothing for a task that is gone.
    std::optional<Draft> draft;
    // Without variants: the status if the tests pass, and why nothing is compared.
    GateStatus status = GateStatus::same;
    std::string reason;
};

// Reads each task from the working tree, through `draft`, and from the revision. Throws bad input.
[[nodiscard]] std::vector<GatePlan> plan_gate(const GateRequest& request, const std::vector<Gpu>& gpus,
                                              const std::function<Draft(const JobRequest&)>& draft);

}  // namespace kernelpad
