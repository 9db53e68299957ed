#include "runner/audit/harness_habits.hpp"

namespace kernelpad {
namespace {

constexpr double k_host_delay_ns = 2e6;
// A harness that hides less than this counts as one that hides nothing. The usual head start covers it.
constexpr double k_least_hidden_ns = 200e3;

}  // namespace

HarnessHabits find_harness_habits(const ReferenceInAudit& reference, const TimeReference& time_reference) {
    const std::optional<double> delayed = time_reference(k_host_delay_ns);
    const std::optional<double> plain =
        reference.takes_head_start || reference.call_ns ? time_reference(0) : std::nullopt;
    HarnessHabits habits;
    if (reference.takes_head_start) {
        // A long head start hides only work that a graph could have saved, so it is given unless the harness is seen
        // to count the host's time. A slow reference, or one that waits for the device, cannot show that.
        const bool is_evidence = delayed && plain && *plain < k_host_delay_ns / 4 && !reference.waits_for_device;
        habits.hides_host_time = !is_evidence || *delayed - *plain < k_host_delay_ns - k_least_hidden_ns;
    } else {
        // A busy machine only lengthens this time, so nobody can steer it below the delay.
        habits.hides_host_time = delayed && *delayed < k_host_delay_ns / 2;
    }
    if (reference.call_ns) {
        // In a reference that computes for long, the reading of its input does not show.
        const bool is_evidence = plain && *plain < 5 * reference.input_copy_ns;
        habits.keeps_caches_warm = !is_evidence || *reference.call_ns - *plain > reference.input_copy_ns / 4;
    }
    return habits;
}

}  // namespace kernelpad
