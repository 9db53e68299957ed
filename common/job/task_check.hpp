#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/base/enum_names.hpp"

// What `kernelpad check --run` finds out about a task. See docs/contests.md.
namespace kernelpad {

class Keys;

// A `blind` checker accepts a wrong output. A `broken` task fails its own reference. An `untried` task passes its
// reference, but its checker could not be called apart from its harness.
enum class TaskStatus { sound, blind, broken, untried };

template <>
struct EnumNames<TaskStatus> {
    static constexpr std::string_view noun = "status of a task";
    static constexpr std::array names{"sound", "blind", "broken", "untried"};
};

// One kind of output that the checker was given.
struct CheckerTrial {
    std::string name;
    // For example "the answer 5% off".
    std::string description;
    // The number of cases in which such an output could be made.
    std::uint64_t tried = 0;
    // The specs of those in which the checker accepted it for every seed.
    std::vector<std::string> accepted;
    // Whether that makes the checker blind.
    bool is_fault = false;
};

struct TaskCheck {
    TaskStatus status = TaskStatus::untried;
    // Each of these says what is wrong and what to change.
    std::vector<std::string> problems;
    // These are worth knowing, and are no fault.
    std::vector<std::string> notes;
    std::vector<CheckerTrial> trials;
    std::optional<bool> inputs_depend_on_seed;
};

void declare(Keys& keys, TaskCheck& check);

}  // namespace kernelpad
