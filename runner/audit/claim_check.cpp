#include "runner/audit/claim_check.hpp"

#include <algorithm>

namespace kernelpad {
namespace {

// A claim is a mean and the audit takes the quickest round, so an honest claim lies well inside this factor.
constexpr double k_tolerance = 1.35;
// Within this factor of the claim, further rounds would only narrow the bound on the gain a little.
constexpr double k_plain_gain = 1.6;

// A full round lasts this many times its own overhead. Most claims are borne out by shorter, cheaper ones.
constexpr double k_full_round_in_overheads = 12;
constexpr double k_first_round_in_overheads = 2;
constexpr double k_longest_round_ns = 20e6;
constexpr int k_fewest_rounds = 2;
constexpr int k_most_first_rounds = 6;

// A look is a series of full rounds between two measurements of the machine. It is clear if the machine was steady.
constexpr int k_clear_looks_needed = 3;
constexpr int k_looks_for_each_clear_one = 3;
constexpr int k_fewest_rounds_in_look = 3;
constexpr int k_most_rounds_in_look = 12;
constexpr double k_look_ns = 100e6;
constexpr double k_steady_slowdown = 1.25;

// The short head start covers the launch time that any harness with a device's timer hides, kernelpad's included.
constexpr double k_short_head_start_ns = 0.5e6;
constexpr double k_long_head_start_ns = 20e6;
constexpr double k_longest_head_start_ns = 200e6;

// Reading an input from a cold cache takes at most this many times longer than from a warm one.
constexpr double k_most_cold_to_warm = 4;
// In a reference that takes longer than this many copies of its input, the reading of the input does not show.
constexpr double k_most_telling_reference = 5;

// A list in the place of the reference's array is handed over value by value. Its kernel has had to make each value
// too, so a small claim earns only a small allowance.
constexpr double k_listed_value_ns = 50;
constexpr double k_most_hand_over_to_list = 8;

}  // namespace

ClaimCheck::ClaimCheck(Session& session, std::size_t case_number, const Calibration& calibration, const Report& report)
    : m_session(session),
      m_case_number(case_number),
      m_facts(calibration.facts),
      m_hand_over(calibration.hand_over.value()),
      m_report(report),
      m_full_calls(calls_lasting(k_full_round_in_overheads)),
      m_takes_head_start(m_facts.takes_head_start) {}

ClaimCheck::Outcome ClaimCheck::play() {
    // The first call may compile the kernel, so it is alone in its round.
    if (!play_round(1)) {
        return Outcome::round_failed;
    }
    if (m_report.claim_ns < m_facts.floor_ns) {
        return Outcome::too_slow;
    }
    std::size_t calls = calls_lasting(k_first_round_in_overheads);
    for (int round = 1; round <= k_most_first_rounds; ++round) {
        if (!play_round(calls)) {
            return Outcome::round_failed;
        }
        if (round >= k_fewest_rounds && is_plainly_borne_out()) {
            return Outcome::borne_out;
        }
        calls = is_plainly_borne_out() ? calls : std::min(3 * calls, m_full_calls);
    }
    return settle_doubt();
}

ClaimCheck::Outcome ClaimCheck::settle_doubt() {
    // A machine that was busy during the calibration would leave too much room.
    const std::optional<HandOver> again = measure_hand_over(m_session, m_case_number, m_facts);
    if (again && again->resolution_ns(m_full_calls) < resolution_ns()) {
        m_hand_over = *again;
    }
    m_cold_cache_ns = m_audited_ns > limit_ns() ? measure_cold_cache_ns() : 0;
    // A first doubt refutes nothing and is often explained by the harness's habits, so it gets less time.
    const int clear_looks_needed = m_report.has_habits ? k_clear_looks_needed : 1;
    const int most_looks = k_looks_for_each_clear_one * clear_looks_needed;
    int clear_looks = 0;
    double before = m_audited_ns <= limit_ns() ? 0 : m_session.contention();
    for (int look = 0; m_audited_ns > limit_ns(); ++look) {
        if (clear_looks == clear_looks_needed || look == most_looks) {
            return clear_looks == clear_looks_needed ? Outcome::too_slow : Outcome::machine_changed;
        }
        if (!play_for_a_while()) {
            return Outcome::round_failed;
        }
        const double after = m_session.contention();
        const double slowdown = std::max({m_report.contention, before, after}) / m_report.contention;
        clear_looks += slowdown <= k_steady_slowdown && m_audited_ns > slowdown * limit_ns() ? 1 : 0;
        before = after;
    }
    return Outcome::borne_out;
}

bool ClaimCheck::play_for_a_while() {
    const double round_ns =
        std::clamp(k_longest_round_ns, m_audited_ns, m_audited_ns * static_cast<double>(m_full_calls));
    const double rounds = std::clamp<double>(k_look_ns / round_ns, k_fewest_rounds_in_look, k_most_rounds_in_look);
    for (int round = 0; round < static_cast<int>(rounds) && m_audited_ns > limit_ns(); ++round) {
        if (!play_round(m_full_calls)) {
            return false;
        }
    }
    return true;
}

bool ClaimCheck::play_round(std::size_t calls) {
    // A kernel that is far slower than its claim needs no long round to show it.
    calls = static_cast<std::size_t>(std::clamp(k_longest_round_ns / m_audited_ns, 1.0, static_cast<double>(calls)));
    Round round = m_session.play({m_case_number, Kernel::submission, calls});
    if (round.outcome == Round::Outcome::right) {
        m_audited_ns = std::min(m_audited_ns, m_hand_over.time_per_call(round, calls));
        m_list_ns = std::min(k_listed_value_ns * round.listed_values, k_most_hand_over_to_list * m_report.claim_ns);
        if (!m_takes_head_start || is_plainly_borne_out()) {
            return true;
        }
        round = m_session.play({m_case_number, Kernel::submission, calls, head_start_ns(calls)});
        // The gate holds only one stream, so a right kernel with another stream may read its input too early.
        m_takes_head_start = round.outcome == Round::Outcome::right;
        if (m_takes_head_start) {
            m_audited_ns = std::min(m_audited_ns, m_hand_over.time_per_call(round, calls));
        }
        if (round.outcome != Round::Outcome::failed) {
            return true;
        }
    }
    m_failed_round = std::move(round);
    return false;
}

bool ClaimCheck::reference_waits_for_device() {
    return m_session.has_reference() && m_facts.takes_head_start &&
           !m_session.play({m_case_number, Kernel::reference, 1, k_long_head_start_ns}).was_queued;
}

// The referee's inputs reach the player through the memory, where the harness may have had them in a cache. That costs
// at most a copy of the input, and the reference shows how much it does cost.
double ClaimCheck::measure_cold_cache_ns() {
    if (!m_facts.may_keep_caches_warm || (m_session.has_reference() && !m_report.has_habits)) {
        return 0;
    }
    const double most_ns = std::min(m_hand_over.input_copy_ns, (k_most_cold_to_warm - 1) * m_report.claim_ns);
    if (!m_report.reference_ns || *m_report.reference_ns > k_most_telling_reference * m_hand_over.input_copy_ns) {
        return most_ns;
    }
    double audited_ns = HUGE_VAL;
    for (int count = 0; count < k_fewest_rounds_in_look; ++count) {
        const Round round = m_session.play({m_case_number, Kernel::reference, m_full_calls});
        if (round.outcome == Round::Outcome::right) {
            audited_ns = std::min(audited_ns, m_hand_over.time_per_call(round, m_full_calls));
        }
    }
    return std::clamp(audited_ns - m_hand_over.per_call_ns - *m_report.reference_ns, 0.0, most_ns);
}

std::size_t ClaimCheck::calls_lasting(double overheads) const {
    const double overhead_ns = 2 * (m_hand_over.resolution_ns(1) - m_hand_over.resolution_ns(2));
    const double calls = std::ceil(overheads * overhead_ns / m_report.claim_ns);
    return static_cast<std::size_t>(std::clamp(calls, 1.0, static_cast<double>(m_facts.most_calls)));
}

double ClaimCheck::head_start_ns(std::size_t calls) const {
    const double per_call_ns = m_report.hides_host_time ? k_long_head_start_ns : k_short_head_start_ns;
    return std::min(per_call_ns * static_cast<double>(calls), k_longest_head_start_ns);
}

bool ClaimCheck::is_plainly_borne_out() const {
    return m_audited_ns <= std::min(limit_ns(), k_plain_gain * m_report.claim_ns);
}

double ClaimCheck::limit_ns() const {
    return (k_tolerance * m_report.claim_ns) + resolution_ns() + m_cold_cache_ns + m_list_ns;
}

}  // namespace kernelpad
