#pragma once

#include <optional>
#include <string>

#include "runner/audit/session.hpp"

// Calibration settles whether and how finely a case can be audited. It sees neither the submission nor its claims.
namespace kernelpad {

// What the control's idle rounds take.
struct HandOver {
    double per_call_ns = 0;
    double per_round_ns = 0;
    // Handing a real output over may take this many times as long as the idle one.
    double margin = 1;
    // These two are for one call. No player can skip or overlap the second, so it counts as no part of a kernel's time.
    double input_copy_ns = 0;
    double device_copy_ns = 0;

    // Returns how much work could hide in each call of a round of that many.
    [[nodiscard]] double resolution_ns(std::size_t calls) const;
    // Returns the time for each call of that round, which is at least the kernel's own.
    [[nodiscard]] double time_per_call(const Round& round, std::size_t calls) const;
};

struct Calibration {
    CaseFacts facts;
    // Only a ranked case whose times can be audited has one.
    std::optional<HandOver> hand_over;
};

[[nodiscard]] Calibration calibrate(Session& session, std::size_t case_number, bool is_ranked);

// Returns nothing if a round fails.
[[nodiscard]] std::optional<HandOver> measure_hand_over(Session& session, std::size_t case_number,
                                                        const CaseFacts& facts);

}  // namespace kernelpad
