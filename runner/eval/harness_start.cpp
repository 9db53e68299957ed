#include "runner/eval/harness_start.hpp"

#include <array>
#include <span>

#include <fmt/format.h>

#include "runner/sandbox/stack_request.hpp"

namespace kernelpad {
namespace {

// These starts follow one that crashed warm and one that passed cold. A kernel that crashes at random half of the time
// gets through all of them in one job of 128. A hang costs a whole time-out, so it is repeated only once, and such a
// kernel gets through in one job of 32. Each list ends cold, because the last start is the one that counts.
constexpr std::array k_starts_after_crash{StartKind::warm, StartKind::warm, StartKind::warm, StartKind::warm,
                                          StartKind::cold};
constexpr std::array k_starts_after_hang{StartKind::warm, StartKind::cold, StartKind::cold};

HarnessStart start_once(ProgramStarter& starter, ConfinedCommand command, StartKind kind) {
    ResultParser parser;
    command.environment[k_stacks_variable] = "1";
    command.read_result = [&parser](std::string_view bytes) { return parser.feed(bytes); };
    while (true) {
        parser = {};
        if (std::optional<StartOutcome> started = starter.try_start(command, kind)) {
            return {*std::move(started), std::move(parser)};
        }
    }
}

}  // namespace

// A lock that was held across the fork hangs a process without using the CPU. A kernel that is merely slow, or spins,
// is therefore not given its time twice.
bool may_be_the_forks_fault(const StartOutcome& started) {
    const ConfinedOutcome& outcome = started.outcome;
    if (!started.is_warm || exited_cleanly(outcome.ending) || exit_code_of(outcome.ending) == k_exit_wrong_results) {
        return false;
    }
    if (std::holds_alternative<TimedOut>(outcome.ending)) {
        return outcome.usage.cpu_seconds < outcome.seconds / 4;
    }
    return !std::holds_alternative<Cancelled>(outcome.ending) &&
           !std::holds_alternative<ResultPipeOverflow>(outcome.ending);
}

HarnessStart start_harness(ProgramStarter& starter, const ConfinedCommand& command, StartKind kind, Mode mode) {
    HarnessStart first = start_once(starter, command, kind);
    if (!may_be_the_forks_fault(first.started)) {
        return first;
    }
    const Ending& ending = first.started.outcome.ending;
    // An exit code could spell a part of a secret seed.
    const std::string how = mode == Mode::private_ ? "failed" : describe_ending(ending);

    HarnessStart last = start_once(starter, command, StartKind::cold);
    if (exited_cleanly(last.started.outcome.ending)) {
        const bool has_hung = std::holds_alternative<TimedOut>(ending);
        for (const StartKind next : has_hung ? std::span<const StartKind>(k_starts_after_hang) : k_starts_after_crash) {
            if (next == StartKind::warm) {
                starter.restart_fork_server();
            }
            last = start_once(starter, command, next);
            const Ending& next_ending = last.started.outcome.ending;
            if (std::holds_alternative<Cancelled>(next_ending)) {
                return last;
            }
            if (next == StartKind::warm ? !may_be_the_forks_fault(last.started) : !exited_cleanly(next_ending)) {
                first.warning =
                    "this stage fails only some of the time: it also ran to its end when it was started again";
                return first;
            }
        }
        last.warning = fmt::format(
            "this stage counts as started cold, because every warm start of it failed ({}) and no cold one did", how);
    }
    starter.go_cold(fmt::format("a stage was started again, cold, because its warm start failed ({})", how));
    return last;
}

}  // namespace kernelpad
