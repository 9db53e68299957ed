#pragma once

#include <optional>
#include <vector>

#include <sys/types.h>

#include "common/base/files.hpp"

namespace kernelpad {

// Holds the numbers that Linux gives its CPUs.
using Cpus = std::vector<int>;

// The hardware threads of one core are in the same half, since they slow each other down.
struct CoreHalves {
    Cpus for_lease;
    Cpus for_builds;
};

// Returns the CPUs on which a thread may run, or none if the kernel does not say. 0 is the calling thread.
[[nodiscard]] Cpus affinity_of(pid_t thread = 0);
// A failure is ignored, since the thread may have ended.
void set_affinity(pid_t thread, const Cpus& cpus);

// Deals out the cores in turn, so that each half has some on every socket. Returns nothing for a single core.
[[nodiscard]] std::optional<CoreHalves> halve_cores(const Cpus& cpus,
                                                    const fs::path& topology = "/sys/devices/system/cpu");

}  // namespace kernelpad
