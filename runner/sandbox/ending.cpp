#include "runner/sandbox/ending.hpp"

#include <csignal>
#include <cstring>

#include <fmt/format.h>

#include "common/job/result.hpp"

namespace kernelpad {
namespace {

struct EndingText {
    std::string operator()(Exited exited) const { return fmt::format("exited with code {}", exited.code); }
    std::string operator()(Signalled signalled) const {
        const char* name = sigabbrev_np(signalled.signal);
        return name != nullptr ? fmt::format("killed by SIG{}", name)
                               : fmt::format("killed by signal {}", signalled.signal);
    }
    std::string operator()(TimedOut timed_out) const {
        return fmt::format("timed out after {} s", timed_out.limit.count());
    }
    std::string operator()(const OverLimit& over) const { return "stopped at " + over.limit; }
    std::string operator()(ResultPipeOverflow /*unused*/) const {
        return "stopped for writing too much to the result pipe";
    }
    std::string operator()(Cancelled /*unused*/) const { return "cancelled"; }
};

}  // namespace

bool exited_cleanly(const Ending& ending) {
    return exit_code_of(ending) == 0;
}

int exit_code_of(const Ending& ending) {
    if (const auto* exited = std::get_if<Exited>(&ending)) {
        return exited->code;
    }
    if (const auto* signalled = std::get_if<Signalled>(&ending)) {
        return -signalled->signal;
    }
    return std::holds_alternative<TimedOut>(ending) ? k_exit_timed_out : -SIGKILL;
}

std::string describe_ending(const Ending& ending) {
    return std::visit(EndingText{}, ending);
}

}  // namespace kernelpad
