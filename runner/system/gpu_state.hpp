#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "common/base/files.hpp"
#include "common/json/json.hpp"
#include "runner/system/gpu.hpp"

namespace kernelpad {

// One device at one moment. What the driver does not tell is absent.
struct GpuReading {
    // Among the job's devices.
    std::size_t device = 0;
    std::optional<double> clock_mhz, memory_clock_mhz, temperature_celsius, power_watts, busy_percent;
    // What is holding the clock down: "power cap", "thermal slowdown"...
    std::optional<std::vector<std::string>> throttling;
};
using GpuReadings = std::vector<GpuReading>;

// From nvidia-smi, or from the files of the amdgpu driver.
[[nodiscard]] GpuReadings read_gpu_state(const Gpus& gpus, const fs::path& pci_devices = "/sys/bus/pci/devices");

// Load is an average over the last second, which may be the job's own. This reads again if it seems high.
[[nodiscard]] GpuReadings read_settled_gpu_state(const Gpus& gpus);

// Throws if other work still keeps a device plainly busy after `patience`.
void wait_for_idle_gpus(const Gpus& gpus, std::chrono::seconds patience);

[[nodiscard]] json::value gpu_state_json(const Gpus& gpus, const GpuReadings& before, const GpuReadings& after);

// Why timings taken between the two readings may be off.
[[nodiscard]] std::vector<std::string> gpu_warnings(const GpuReadings& before, const GpuReadings& after);

}  // namespace kernelpad
