#pragma once

#include <functional>
#include <optional>

// A harness may time a call under better conditions than the referee does. Finding that out takes runs of the harness
// with the task's reference, so it is put off until a time is in doubt.
namespace kernelpad {

struct HarnessHabits {
    // The harness's clock does not run while the host prepares a call, as behind a long cache flush or in a graph.
    bool hides_host_time = false;
    bool keeps_caches_warm = false;
};

// What the control has shown of one case.
struct ReferenceInAudit {
    bool takes_head_start = false;
    // The reference waits for the device in the middle of a call.
    bool waits_for_device = false;
    // The time of one call beyond the resolution. It is measured only if the harness may keep the caches warm.
    std::optional<double> call_ns;
    double input_copy_ns = 0;
};

// Returns the harness's mean for the reference in that case, if the host waits that long before each call.
using TimeReference = std::function<std::optional<double>(double host_delay_ns)>;

[[nodiscard]] HarnessHabits find_harness_habits(const ReferenceInAudit& reference, const TimeReference& time_reference);

}  // namespace kernelpad
