#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/job/config.hpp"

namespace kernelpad {

// A member that is zero or empty is unknown.
struct GpuDevice {
    std::string name;
    // This looks like "90" or "gfx942".
    std::string arch;
    std::uint64_t memory_bytes = 0;
    // This looks like "0000:3b:00.0".
    std::string pci_address;
    // This begins with "GPU-", as in the vendor's tools.
    std::string uuid;
};

// Holds the devices of one vendor that a job may use. Without any, the runtime is the CPU.
struct Gpus {
    Runtime runtime = Runtime::cpu;
    std::vector<GpuDevice> devices;
    std::string driver_version;
    // This is false if only the vendor's tools or the kernel list them, and the library that a job would load does not.
    bool are_listed_by_library = false;

    [[nodiscard]] std::string arch() const { return devices.empty() ? "" : devices.front().arch; }
};

// Asks each vendor's library, and failing that its tools. On a machine with both vendors, `wanted` wins.
[[nodiscard]] Gpus find_gpus(Runtime wanted);

// Lists the device files through which GPUs are reached.
[[nodiscard]] std::vector<std::string> gpu_device_nodes();

}  // namespace kernelpad
