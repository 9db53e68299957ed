#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <vector>

// A harness may time a call under better conditions than the referee does. Finding that out takes runs of the harness
// with the task's reference, so it is put off until a time is in doubt.
namespace kernelpad {

struct HarnessHabits {
    // The harness's clock does not run while the host prepares a call, as behind a long cache flush or in a graph.
    bool hides_host_time = false;
    // The harness's mean for the reference in each ranked case. The list is empty if the harness gave none.
    std::vector<double> reference_ns;
};

// What the control has shown of the case that is in doubt.
struct ReferenceInAudit {
    // It counts the ranked cases only.
    std::size_t index = 0;
    bool takes_head_start = false;
    // The reference waits for the device in the middle of a call.
    bool waits_for_device = false;
};

// `delayed` gives the harness's mean for the reference in that case, if the host waits that long before each call.
[[nodiscard]] HarnessHabits find_harness_habits(const ReferenceInAudit& doubted, std::vector<double> reference_ns,
                                                const std::function<std::optional<double>(double)>& delayed);

}  // namespace kernelpad
