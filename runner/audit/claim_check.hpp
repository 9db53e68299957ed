#pragma once

#include <cmath>
#include <optional>

#include "runner/audit/calibration.hpp"

namespace kernelpad {

// Plays one ranked case until its claimed time is borne out, or has had its chance.
class ClaimCheck {
public:
    enum class Outcome { borne_out, too_slow, undecided, round_failed };

    // What is known of the harness's run of the case.
    struct Report {
        double claim_ns = 0;
        // The machine's contention from when the claim was made.
        double contention = 1;
        // These come from HarnessHabits, and are known only once a time has been in doubt.
        bool has_habits = false;
        bool hides_host_time = false;
        std::optional<double> reference_ns;
    };

    ClaimCheck(Session& session, std::size_t case_number, const Calibration& calibration, const Report& report);

    [[nodiscard]] Outcome play();

    // The time for a call in the quickest round. The kernel's own time is at most this.
    [[nodiscard]] double audited_ns() const { return m_audited_ns; }
    [[nodiscard]] double resolution_ns() const { return m_hand_over.resolution_ns(m_full_calls) + m_allowance_ns; }
    [[nodiscard]] const Round& failed_round() const { return m_failed_round.value(); }

    // Tells whether the outcome rests on the harness's time for the reference.
    [[nodiscard]] bool has_asked_reference() const { return m_has_asked_reference; }

    // Plays the control, for find_harness_habits().
    [[nodiscard]] bool reference_waits_for_device();

private:
    [[nodiscard]] Outcome settle_doubt();
    // Returns nothing if the time is still in doubt.
    [[nodiscard]] std::optional<Outcome> allow_for_cold_inputs();
    // Returns the round's time for a call, or nothing if it has failed.
    std::optional<double> play_round(std::size_t calls);
    // Returns false if a round has failed.
    bool play_for_a_while();

    [[nodiscard]] std::size_t calls_lasting(double overheads) const;
    [[nodiscard]] double head_start_ns(std::size_t calls) const;
    [[nodiscard]] int rounds_in_look() const;
    [[nodiscard]] bool is_plainly_borne_out() const;
    [[nodiscard]] double limit_ns() const;

    Session& m_session;
    std::size_t m_case_number;
    const CaseFacts& m_facts;
    HandOver m_hand_over;
    Report m_report;
    std::size_t m_full_calls;
    bool m_takes_head_start;
    bool m_has_asked_reference = false;
    // What the audit adds to this kernel's time beyond the hand-over, through cold inputs or a list for an output.
    double m_allowance_ns = 0;
    double m_audited_ns = HUGE_VAL;
    std::optional<Round> m_failed_round;
};

}  // namespace kernelpad
