#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

// Exploring checks a submission on more inputs than its task lists. See docs/contests.md.
namespace kernelpad {

class Keys;

inline constexpr std::uint64_t k_max_explored_inputs = 10'000;

struct FailedInput {
    std::string spec;
    // The case is not one of the task's own, so it may lie outside of what the task asks for.
    bool is_mixed = false;
    // It may quote the submission.
    std::string reason;
    // Adding this line to `tests` in task.yml replays the input, in a job that has this seed.
    std::string replay;
    std::optional<std::int64_t> seed;
};

// A private job's has only `requested`.
struct Exploration {
    std::uint64_t requested = 0;
    // The submission was called on this many inputs.
    std::uint64_t checked = 0;
    // The task's generator, reference or checker failed on this many more.
    std::uint64_t dropped = 0;
    // Why fewer inputs were checked than requested, unless the failures are the cause.
    std::string shortfall;
    std::vector<FailedInput> failures;
};

void declare(Keys& keys, Exploration& exploration);

}  // namespace kernelpad
