#pragma once

#include <cstddef>
#include <string>

// A harness checks and times a submission inside the submission's own process, so all that it reports can be forged.
// The audit measures again from outside. The referee holds the task alone. A player calls a kernel, and shares one
// block of memory with the referee. One round goes like this:
//
//     runner               referee                                    player
//                          makes inputs from secret seeds             builds views of the block, which is stale,
//                                                                     and warms up on another input
//     freezes the player
//                          copies the inputs into the block
//     starts the clock, and thaws the player ───────────────────────► calls the kernel on each input, and copies
//                          reads a secret sample of the outputs ◄──── each output into the block
//                          stops the clock
//                          checks the outputs, and the sample again
//
// The player can therefore work neither early nor late. Freezing stops no kernel on a GPU, so there the clock starts
// before the copy. A second, trusted player is the control: its rounds show what the hand-over itself costs.
//
// Copying a large output would take as long as many kernels do, and a dishonest player could skip it. On a CPU such a
// case has direct rounds: the player makes one call, and the referee reads the output in the player's own memory.
//
// All three take turns on the CPU where the player waits. Two CPUs need not share any cache, and one that falls idle
// may lose its own, so the player would otherwise find its inputs and its code colder than a harness does.
namespace kernelpad {

// What the player of a round calls. All but the first are the control's.
enum class Kernel {
    submission,
    reference,
    // It returns a finished output.
    idle,
    // It is idle, and keeps the device busy for k_known_delay_ns in each round.
    delay,
};

inline constexpr double k_known_delay_ns = 2e6;

// What the referee finds out about a case from the task alone.
struct CaseFacts {
    // Why the case cannot be played at all, or "".
    std::string obstacle;
    // Why a right output proves nothing in this case, or "".
    std::string weakness;
    // More calls in a round would take too long to generate, or too much memory.
    std::size_t most_calls = 1;
    // No call on this machine could be quicker.
    double floor_ns = 0;
    // The time of the task's reference in the referee, or of other fixed work if it has none.
    double reference_ns = 0;
    // The inputs are on a GPU, so a player can queue its work before they are there.
    bool takes_head_start = false;
    // The rounds are direct ones.
    bool is_direct = false;
    // The inputs fit into a CPU's last cache, which no harness flushes.
    bool fits_cpu_cache = false;
    // The harness is known to give each timed call a fresh input and to flush the other caches, as kernelpad's does.
    bool harness_flushes_caches = false;
};

struct RoundSpec {
    // Counts the tests first and then the ranked cases.
    std::size_t case_number = 0;
    Kernel kernel = Kernel::submission;
    std::size_t calls = 1;
    // The player gets up to this long to queue its calls behind a gate, which opens once the inputs are there.
    double head_start_ns = 0;
};

struct Round {
    enum class Outcome { right, wrong_output, failed };

    Outcome outcome = Outcome::right;
    // These times are for the whole round.
    double elapsed_ns = 0;
    // The time for copying the inputs into the block, and the part of it that a GPU spent on the clock.
    double input_copy_ns = 0;
    double device_copy_ns = 0;
    // The player queued all its calls within the head start.
    bool was_queued = false;
    // The checker took a Python list of this many values for each call, where the reference gives arrays.
    double listed_values = 0;
    // What went wrong in our own words, and in words that the player may have chosen.
    std::string problem;
    std::string detail;
};

// One referee with its players. The calls throw AuditTimedOut once the audit's time is spent.
class Session {
public:
    virtual ~Session() = default;

    [[nodiscard]] virtual bool has_reference() const = 0;
    // A referee may die of a case, as when it runs out of memory.
    [[nodiscard]] virtual bool is_alive() const = 0;
    [[nodiscard]] virtual CaseFacts examine(std::size_t case_number, bool is_ranked) = 0;
    // The first round of the submission loads it.
    [[nodiscard]] virtual Round play(const RoundSpec& spec) = 0;
    // Returns measure_contention(), with the submission kept from adding to it.
    [[nodiscard]] virtual double contention() = 0;
};

struct AuditTimedOut {};

}  // namespace kernelpad
