#include "runner/audit/harness_habits.hpp"

namespace kernelpad {
namespace {

constexpr double k_host_delay_ns = 2e6;
// A harness that hides less than this counts as one that hides nothing. The usual head start covers it.
constexpr double k_least_hidden_ns = 200e3;

}  // namespace

HarnessHabits find_harness_habits(const ReferenceInAudit& doubted, std::vector<double> reference_ns,
                                  const std::function<std::optional<double>(double)>& delayed) {
    const std::optional<double> delayed_ns = delayed(k_host_delay_ns);
    if (!doubted.takes_head_start) {
        // A busy machine only lengthens this time, so nobody can steer it below the delay.
        return {delayed_ns && *delayed_ns < k_host_delay_ns / 2, std::move(reference_ns)};
    }
    // A long head start hides only work that a graph could have saved, so it is given unless the harness is seen to
    // count the host's time. A slow reference, or one that waits for the device, cannot show that.
    const bool is_evidence = delayed_ns && doubted.index < reference_ns.size() &&
                             reference_ns[doubted.index] < k_host_delay_ns / 4 && !doubted.waits_for_device;
    const bool is_counted =
        is_evidence && *delayed_ns - reference_ns[doubted.index] >= k_host_delay_ns - k_least_hidden_ns;
    return {!is_counted, std::move(reference_ns)};
}

}  // namespace kernelpad
