#pragma once

#include <cmath>
#include <optional>
#include <vector>

#include "runner/audit/calibration.hpp"

namespace kernelpad {

// A score is confirmed if it cannot be too good by this factor.
inline constexpr double k_most_confirmed_gain = 2;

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
    [[nodiscard]] double resolution_ns() const;
    [[nodiscard]] const Round& failed_round() const { return m_failed_round.value(); }
    // Tells whether the outcome rests on the harness's time for the reference.
    [[nodiscard]] bool rests_on_reference() const { return m_rests_on_reference; }

    // Plays the control, for find_harness_habits().
    [[nodiscard]] bool reference_waits_for_device();

private:
    // The submission's time for a call in each round of a look, and how much longer the reference took just after.
    struct Look {
        std::vector<double> times_ns;
        std::vector<double> leads_ns;
    };

    [[nodiscard]] Outcome settle_doubt();
    [[nodiscard]] Outcome judge(const Look& look);
    // These two return nothing if a round has failed.
    std::optional<Look> play_look();
    std::optional<double> play_round(std::size_t calls);

    [[nodiscard]] std::size_t calls_lasting(double overheads) const;
    [[nodiscard]] double head_start_ns(std::size_t calls) const;
    [[nodiscard]] bool is_plainly_borne_out() const;
    [[nodiscard]] bool is_borne_out() const;
    // Whether the claim is worth comparing with the reference, for a kernel that is so far behind it in the audit.
    [[nodiscard]] bool is_surprising(double lag_ns) const;
    [[nodiscard]] bool can_compare_with_reference() const;
    [[nodiscard]] double limit_ns() const;
    [[nodiscard]] double limit_for_cold_inputs_ns() const;

    Session& m_session;
    std::size_t m_case_number;
    const CaseFacts& m_facts;
    HandOver m_hand_over;
    Report m_report;
    std::size_t m_full_calls;
    bool m_takes_head_start;
    bool m_rests_on_reference = false;
    // These two are what the audit adds to this kernel's time beyond the hand-over.
    double m_listed_output_ns = 0;
    double m_cold_inputs_ns = 0;
    double m_audited_ns = HUGE_VAL;
    std::optional<Round> m_failed_round;
};

}  // namespace kernelpad
