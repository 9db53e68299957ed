#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/job/config.hpp"

namespace kernelpad {

// Zero and "" mean unknown.
struct GpuDevice {
    std::string name;
    // "90" or "gfx942"
    std::string arch;
    std::uint64_t memory_bytes = 0;
    // "0000:3b:00.0"
    std::string pci_address;
};

// The devices of one vendor that a job may use. Without any, the runtime is the CPU.
struct Gpus {
    Runtime runtime = Runtime::cpu;
    std::vector<GpuDevice> devices;
    std::string driver_version;

    [[nodiscard]] std::string arch() const { return devices.empty() ? "" : devices.front().arch; }
};

// Asks each vendor's library, and failing that its tools. On a machine with both vendors, `wanted` wins.
[[nodiscard]] Gpus find_gpus(Runtime wanted);

// The device files through which GPUs are reached.
[[nodiscard]] std::vector<std::string> gpu_device_nodes();

}  // namespace kernelpad
