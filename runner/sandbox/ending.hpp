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
    // This completes a sentence, as in "the memory limit of 8.0 GiB".
    std::string limit;
};
// The command wrote more to the result pipe than its reader accepts.
struct ResultPipeOverflow {};
struct Cancelled {};

// Says how a confined command ended.
using Ending = std::variant<Exited, Signalled, TimedOut, OverLimit, ResultPipeOverflow, Cancelled>;

[[nodiscard]] bool exited_cleanly(const Ending& ending);

// Returns the code that kernelbot would report: 114 for a time-out, and minus the number for a signal.
[[nodiscard]] int exit_code_of(const Ending& ending);

// Returns a phrase such as "killed by SIGSEGV".
[[nodiscard]] std::string describe_ending(const Ending& ending);

}  // namespace kernelpad
