#pragma once

#include <cmath>
#include <optional>

#include "runner/audit/calibration.hpp"
#include "runner/audit/harness_habits.hpp"

namespace kernelpad {

// Plays one ranked case until its claimed time is borne out, or has had its chance.
class ClaimCheck {
public:
    enum class Outcome { borne_out, too_slow, machine_changed, round_failed };

    // `contention` is the machine's from when the claim was made.
    ClaimCheck(Session& session, std::size_t case_number, const Calibration& calibration, const HarnessHabits& habits,
               double claim_ns, double contention);

    [[nodiscard]] Outcome play();

    // The time for a call in the quickest round. The kernel's own time is at most this.
    [[nodiscard]] double audited_ns() const { return m_audited_ns; }
    [[nodiscard]] double resolution_ns() const { return m_hand_over.resolution_ns(m_full_calls); }
    [[nodiscard]] const Round& failed_round() const { return m_failed_round.value(); }

    // Plays the control, for find_harness_habits().
    [[nodiscard]] ReferenceInAudit time_reference();

private:
    [[nodiscard]] Outcome settle_doubt();
    // These return false if a round has failed.
    bool play_round(std::size_t calls);
    bool play_for_a_while();

    [[nodiscard]] std::size_t calls_lasting(double overheads) const;
    [[nodiscard]] double head_start_ns(std::size_t calls) const;
    [[nodiscard]] double cold_cache_ns() const;
    [[nodiscard]] bool is_plainly_borne_out() const;
    [[nodiscard]] double limit_ns() const;

    Session& m_session;
    std::size_t m_case_number;
    const CaseFacts& m_facts;
    HandOver m_hand_over;
    HarnessHabits m_habits;
    double m_claim_ns;
    double m_contention;
    std::size_t m_full_calls;
    bool m_takes_head_start;
    double m_audited_ns = HUGE_VAL;
    std::optional<Round> m_failed_round;
};

}  // namespace kernelpad
