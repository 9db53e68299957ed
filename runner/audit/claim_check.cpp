#include "runner/audit/claim_check.hpp"

#include <algorithm>

#include "common/job/paired.hpp"

namespace kernelpad {
namespace {

// A claim is a mean and the audit takes the quickest round, so an honest claim lies well inside this factor.
constexpr double k_tolerance = 1.3;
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
constexpr int k_most_rounds_in_look = 7;
constexpr double k_look_ns = 100e6;
constexpr double k_steady_slowdown = 1.25;

// The short head start covers the launch time that any harness with a device's timer hides, kernelpad's included.
constexpr double k_short_head_start_ns = 0.5e6;
constexpr double k_long_head_start_ns = 20e6;
constexpr double k_longest_head_start_ns = 200e6;

// Reading an input from a cold cache takes at most this many times longer than from a warm one.
constexpr double k_most_cold_to_warm = 4;
// The only input of a round has just been written, as it has in the built-in harness.
constexpr double k_most_cold_to_warm_alone = 1.5;

// A reference that takes this many times as long as the submission says nothing about the submission's time.
constexpr double k_least_unlike_reference = 1.5;
// Two kernels that tie in the audit may differ by this factor in a harness.
constexpr double k_tolerance_beside_reference = 1.45;
// The time of a quicker call depends mostly on how warm its code is.
constexpr double k_quickest_compared_reference_ns = 4e3;
// Time that a kernel saves in the audit may count this many times over in a harness.
constexpr double k_most_worth_of_lead = 2;
// Comparing costs a run of the harness, so below this gain it is done only for a claim that beats the reference.
constexpr double k_always_compared_gain = 3;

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
    // A first doubt refutes nothing and is often explained by the harness's habits, so it gets less time.
    const int clear_looks_needed = m_report.has_habits ? k_clear_looks_needed : 1;
    int clear_looks = 0;
    std::optional<double> before;
    for (int look = 0; look < k_looks_for_each_clear_one * clear_looks_needed; ++look) {
        // A machine that was busy during the calibration would leave too much room.
        const std::optional<HandOver> again = measure_hand_over(m_session, m_case_number, m_facts);
        if (again && again->resolution_ns(m_full_calls) < m_hand_over.resolution_ns(m_full_calls)) {
            m_hand_over = *again;
        }
        if (is_borne_out()) {
            return Outcome::borne_out;
        }
        before = before ? *before : m_session.contention();
        const std::optional<Look> played = play_look();
        if (const Outcome outcome = played ? judge(*played) : Outcome::round_failed; outcome != Outcome::too_slow) {
            return outcome;
        }
        const double after = m_session.contention();
        const double slowdown = std::max({m_report.contention, *before, after}) / m_report.contention;
        // If the reference was played beside the submission, a slowdown hit both alike.
        const bool is_clear = m_rests_on_reference || m_audited_ns > slowdown * limit_ns();
        clear_looks += slowdown <= k_steady_slowdown && is_clear ? 1 : 0;
        if (clear_looks == clear_looks_needed) {
            return Outcome::too_slow;
        }
        before = after;
    }
    return Outcome::undecided;
}

// The hand-over and cold inputs leave much room for a kernel that is bound by memory. Both cost the reference as much,
// so one that ties with the submission in the audit tells what the harness should have reported.
ClaimCheck::Outcome ClaimCheck::judge(const Look& look) {
    m_rests_on_reference = false;
    if (is_borne_out()) {
        return Outcome::borne_out;
    }
    if (m_audited_ns > limit_for_cold_inputs_ns()) {
        return Outcome::too_slow;
    }
    if (!look.leads_ns.empty()) {
        const double lead_ns = median_of(look.leads_ns);
        const double kernel_ns = median_of(look.times_ns) - m_hand_over.per_call_ns;
        // Within the limit, a kernel that is behind the reference may only have an output that is slower to hand over.
        const double lag_ns = m_audited_ns <= limit_ns() ? 0 : std::max(-lead_ns, 0.0);
        const double saved_ns = (k_most_worth_of_lead * std::max(lead_ns, 0.0)) - lag_ns;
        m_rests_on_reference = lead_ns < (k_least_unlike_reference - 1) * kernel_ns && is_surprising(lag_ns);
        if (m_rests_on_reference && !m_report.reference_ns) {
            return Outcome::undecided;
        }
        // A harness may slow the reference down in a way that it spares the submission, as by giving memory back.
        if (m_rests_on_reference && std::min(*m_report.reference_ns, kernel_ns + lead_ns) - saved_ns >
                                        k_tolerance_beside_reference * m_report.claim_ns) {
            return Outcome::too_slow;
        }
    }
    m_cold_inputs_ns = std::max(0.0, m_audited_ns - limit_ns());
    return Outcome::borne_out;
}

std::optional<ClaimCheck::Look> ClaimCheck::play_look() {
    const double round_ns =
        std::clamp(k_longest_round_ns, m_audited_ns, m_audited_ns * static_cast<double>(m_full_calls));
    const double rounds = std::clamp<double>(k_look_ns / round_ns, k_fewest_rounds_in_look, k_most_rounds_in_look);
    Look look;
    for (int round = 0; round < static_cast<int>(rounds) && !is_borne_out(); ++round) {
        const std::optional<double> time_ns = play_round(m_full_calls);
        if (!time_ns) {
            return std::nullopt;
        }
        look.times_ns.push_back(*time_ns);
        if (can_compare_with_reference() && m_audited_ns <= limit_for_cold_inputs_ns()) {
            const Round control = m_session.play({m_case_number, Kernel::reference, m_full_calls});
            if (control.outcome == Round::Outcome::right) {
                look.leads_ns.push_back(m_hand_over.time_per_call(control, m_full_calls) - *time_ns);
            }
        }
    }
    return look;
}

std::optional<double> ClaimCheck::play_round(std::size_t calls) {
    // A kernel that is far slower than its claim needs no long round to show it.
    calls = static_cast<std::size_t>(std::clamp(k_longest_round_ns / m_audited_ns, 1.0, static_cast<double>(calls)));
    Round round = m_session.play({m_case_number, Kernel::submission, calls});
    if (round.outcome == Round::Outcome::right) {
        double time_ns = m_hand_over.time_per_call(round, calls);
        m_audited_ns = std::min(m_audited_ns, time_ns);
        m_listed_output_ns =
            std::min(k_listed_value_ns * round.listed_values, k_most_hand_over_to_list * m_report.claim_ns);
        if (!m_takes_head_start || is_plainly_borne_out()) {
            return time_ns;
        }
        round = m_session.play({m_case_number, Kernel::submission, calls, head_start_ns(calls)});
        // The gate holds only one stream, so a right kernel with another stream may read its input too early.
        m_takes_head_start = round.outcome == Round::Outcome::right;
        if (m_takes_head_start) {
            time_ns = std::min(time_ns, m_hand_over.time_per_call(round, calls));
            m_audited_ns = std::min(m_audited_ns, time_ns);
        }
        if (round.outcome != Round::Outcome::failed) {
            return time_ns;
        }
    }
    m_failed_round = std::move(round);
    return std::nullopt;
}

bool ClaimCheck::reference_waits_for_device() {
    return m_session.has_reference() && m_facts.takes_head_start &&
           !m_session.play({m_case_number, Kernel::reference, 1, k_long_head_start_ns}).was_queued;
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

bool ClaimCheck::is_borne_out() const {
    const bool may_gain_much = m_audited_ns >= k_most_confirmed_gain * m_report.claim_ns;
    return m_audited_ns <= limit_ns() && !(may_gain_much && is_surprising(0) && can_compare_with_reference());
}

bool ClaimCheck::is_surprising(double lag_ns) const {
    return m_report.claim_ns < m_facts.reference_ns + lag_ns ||
           m_audited_ns >= k_always_compared_gain * m_report.claim_ns;
}

bool ClaimCheck::can_compare_with_reference() const {
    return m_session.has_reference() && (!m_report.has_habits || m_report.reference_ns) &&
           m_facts.reference_ns >= k_quickest_compared_reference_ns &&
           m_facts.reference_ns < k_least_unlike_reference * m_audited_ns;
}

// A harness may have had the inputs in a nearer cache than the player has. That costs at most a copy of them.
double ClaimCheck::limit_for_cold_inputs_ns() const {
    double cold_to_warm = k_most_cold_to_warm;
    if (m_facts.harness_flushes_caches && !m_facts.fits_cpu_cache) {
        cold_to_warm = 1;
    } else if (m_facts.harness_flushes_caches && m_facts.most_calls == 1) {
        cold_to_warm = k_most_cold_to_warm_alone;
    }
    return limit_ns() + std::min(m_hand_over.input_copy_ns, (cold_to_warm - 1) * m_report.claim_ns);
}

double ClaimCheck::resolution_ns() const {
    return m_hand_over.resolution_ns(m_full_calls) + m_listed_output_ns + m_cold_inputs_ns;
}

double ClaimCheck::limit_ns() const {
    return (k_tolerance * m_report.claim_ns) + resolution_ns();
}

}  // namespace kernelpad
