#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "common/job/cases.hpp"

// A harness checks and times a submission inside that submission's process, so the submission can forge all that it
// reports. The audit looks again from outside, with two programs in sandboxes of their own and a socket between them:
//
//     referee (the task alone, fresh secret seeds)          player
//       makes inputs in private memory                        waits
//       starts the clock, copies them to the shared block
//       says "go" ──────────────────────────────────────────► calls the kernel, leaves its outputs in the block
//       copies the outputs out, stops the clock  ◄─────────── says "done"
//       checks the copy with the task's own checker
//
// The inputs do not exist for the player before the clock starts, and the outputs are out of its reach when the clock
// stops. So no work can be done early, late or on another stream. The referee plays round after round and tells the
// runner of each; audit.cpp decides what they mean.
namespace kernelpad {

// What the player calls. An idle one calls nothing, so its rounds are the cost of the hand-over.
enum class Role { idle, submission, reference };

// What one referee saw of one player.
struct Sitting {
    // For one call, in each round whose outputs were right.
    std::vector<double> rounds_ns;
    // The checker's message.
    std::optional<std::string> wrong;
    // Why it ended before there were enough rounds, in our words and in words that a player may have chosen.
    std::string trouble;
    std::string detail;

    // An idle sitting finds these out for the others.
    std::size_t calls_in_round = 1;
    bool inputs_vary = true;
    std::string plan;

    [[nodiscard]] bool failed() const { return wrong || !trouble.empty(); }
};

struct SittingOrder {
    Role role = Role::idle;
    Case parameters;
    double claimed_ns = 0;
    std::string plan;
    // How long the case's last idle sitting took, which is mostly the task's own work.
    std::chrono::seconds idle_time{};
    // Asked after each round, with the seconds since the first.
    std::function<bool(const std::vector<double>& rounds_ns, double seconds)> is_enough;
};

struct HarnessTime {
    double mean_ns = 0;
    double error_ns = 0;
};

// How one kind of task is audited on this machine.
class Court {
public:
    virtual ~Court() = default;

    // Returns once nothing of it is at work in the background.
    virtual void settle() {}
    // Why nothing can be audited, or "".
    [[nodiscard]] virtual std::string open() { return {}; }
    [[nodiscard]] virtual Sitting sit(const SittingOrder& order) = 0;

    [[nodiscard]] virtual bool has_reference() const = 0;
    // What the harness finds for the reference, if the host waits that long before each call.
    [[nodiscard]] virtual std::optional<HarnessTime> time_reference(const Case& /*parameters*/, double /*delay_ns*/) {
        return std::nullopt;
    }
    // How much of the host's time in a call the harness may leave out. Nothing if only a trial can tell.
    [[nodiscard]] virtual std::optional<double> unseen_host_ns() const = 0;
    // Has no unit. It doubles if a thread gets half of a CPU, or the CPU runs at half of its speed.
    [[nodiscard]] virtual double crowding() const;
};

}  // namespace kernelpad
