#include "runner/audit/timer_check.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "common/text/text.hpp"
#include "runner/audit/session.hpp"

namespace kernelpad {
namespace {

// With these two, a timer that reports two thirds of each time or less is found.
constexpr double k_delay_in_claims = 8;
constexpr double k_least_reported_share = 0.8;
// The delay must stand out from the noise in the reference's time.
constexpr double k_delay_in_references = 4;
// Delaying a longer kernel would hold the device for long, and the referee leaves little room beside its time.
constexpr double k_longest_checked_claim_ns = 10e6;
// A kernel that the referee finds no slower than this factor has not had its time halved.
constexpr double k_least_checked_gain = 1.3;
// That does not hold for a shorter one, whose code the referee's rounds keep warmer than a harness does.
constexpr double k_longest_always_checked_claim_ns = 0.5e6;

bool is_worth_checking(const LoosestCase& loosest) {
    const bool has_room = loosest.audited_ns >= k_least_checked_gain * loosest.claim_ns;
    return loosest.claim_ns <= (has_room ? k_longest_checked_claim_ns : k_longest_always_checked_claim_ns);
}

}  // namespace

std::optional<std::string> find_forged_timer(const LoosestCase& loosest, const DelayedRuns& runs) {
    if (!is_worth_checking(loosest)) {
        return std::nullopt;
    }
    Delay delay{std::max(k_known_delay_ns, k_delay_in_claims * loosest.claim_ns), loosest.is_on_device};
    if (runs.with_submission(delay).value_or(delay.ns) >= k_least_reported_share * delay.ns) {
        return std::nullopt;
    }
    // The submission is blamed only for time that the harness is seen to count without it.
    delay.ns = std::max(delay.ns, k_delay_in_references * loosest.reference_ns);
    const std::optional<double> delayed_ns = runs.without_submission(delay);
    const std::optional<double> plain_ns = delayed_ns ? runs.without_submission({}) : std::nullopt;
    const double counted_ns = plain_ns ? std::min(delay.ns, *delayed_ns - *plain_ns) : 0;
    if (counted_ns < delay.ns / 2) {
        return std::nullopt;
    }
    const double reported_ns = runs.with_submission(delay).value_or(delay.ns);
    if (reported_ns >= k_least_reported_share * counted_ns) {
        return std::nullopt;
    }
    return fmt::format("the submission changes the harness's times: a call that was delayed by {} was reported at {}",
                       format_nanoseconds(delay.ns), format_nanoseconds(reported_ns));
}

}  // namespace kernelpad
