#include "runner/eval/harness_start.hpp"

#include <array>
#include <span>

#include <fmt/format.h>

namespace kernelpad {
namespace {

using Wish = Starter::Wish;

// These starts follow one that crashed warm and one that passed cold. A kernel that crashes at random half of the time
// gets through all of them in one job of 128. A hang costs a whole time-out, so it is repeated only once, and such a
// kernel gets through in one job of 32. Each list ends cold, because the last start is the one that counts.
constexpr std::array k_starts_after_crash{Wish::warm, Wish::warm, Wish::warm, Wish::warm, Wish::cold};
constexpr std::array k_starts_after_hang{Wish::warm, Wish::cold, Wish::cold};

HarnessStart start_once(Starter& starter, ConfinedCommand command, Wish wish) {
    ResultParser parser;
    command.read_result = [&parser](std::string_view bytes) { return parser.feed(bytes); };
    while (true) {
        parser = {};
        if (std::optional<Started> started = starter.try_start(command, wish)) {
            return {*std::move(started), std::move(parser)};
        }
    }
}

// A lock that was held across the fork hangs a process without using the CPU. A kernel that is merely slow, or spins,
// is therefore not given its time twice.
bool may_be_the_forks_fault(const Started& started) {
    const ConfinedOutcome& outcome = started.outcome;
    if (!started.is_warm || exited_cleanly(outcome.ending) || exit_code_of(outcome.ending) == k_exit_wrong_results) {
        return false;
    }
    if (std::holds_alternative<TimedOut>(outcome.ending)) {
        return outcome.usage.cpu_seconds < outcome.seconds / 4;
    }
    return !std::holds_alternative<Cancelled>(outcome.ending) && !std::holds_alternative<Refused>(outcome.ending);
}

}  // namespace

HarnessStart start_harness(Starter& starter, const ConfinedCommand& command, Wish wish, Mode mode) {
    HarnessStart first = start_once(starter, command, wish);
    if (!may_be_the_forks_fault(first.started)) {
        return first;
    }
    const Ending& ending = first.started.outcome.ending;
    // An exit code could spell a part of a secret seed.
    const std::string how = mode == Mode::private_ ? "failed" : describe_ending(ending);

    HarnessStart last = start_once(starter, command, Wish::cold);
    if (exited_cleanly(last.started.outcome.ending)) {
        const bool has_hung = std::holds_alternative<TimedOut>(ending);
        for (const Wish next : has_hung ? std::span<const Wish>(k_starts_after_hang) : k_starts_after_crash) {
            if (next == Wish::warm) {
                starter.restart_template();
            }
            last = start_once(starter, command, next);
            const Ending& next_ending = last.started.outcome.ending;
            if (std::holds_alternative<Cancelled>(next_ending)) {
                return last;
            }
            if (next == Wish::warm ? !may_be_the_forks_fault(last.started) : !exited_cleanly(next_ending)) {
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
