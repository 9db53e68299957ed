#pragma once

#include <chrono>
#include <string>
#include <variant>

namespace kernelpad {

struct Exited {
    int code = 0;
};
struct Signalled {
    int signal = 0;
};
struct TimedOut {
    std::chrono::seconds limit{};
};
struct OverLimit {
    // "the memory limit of 8.0 GiB"
    std::string limit;
};
// The reader of the result pipe would take no more.
struct Refused {};
struct Cancelled {};

// How a confined command ended.
using Ending = std::variant<Exited, Signalled, TimedOut, OverLimit, Refused, Cancelled>;

[[nodiscard]] bool exited_cleanly(const Ending& ending);

// As kernelbot reports it: 114 for a time-out, minus the number for a signal.
[[nodiscard]] int exit_code_of(const Ending& ending);

// "killed by SIGSEGV"
[[nodiscard]] std::string describe_ending(const Ending& ending);

}  // namespace kernelpad
