#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "common/base/files.hpp"
#include "common/json/json.hpp"
#include "runner/system/gpu.hpp"

namespace kernelpad {

// Describes one device at one moment. What the driver does not tell is absent.
struct GpuReading {
    // This is the index among the job's devices.
    std::size_t device = 0;
    std::optional<double> clock_mhz, memory_clock_mhz, temperature_celsius, power_watts, busy_percent;
    // These reasons hold the clock down, such as "power cap" or "thermal slowdown".
    std::optional<std::vector<std::string>> throttling;
};
using GpuReadings = std::vector<GpuReading>;

// Asks nvidia-smi, or reads the files of the amdgpu driver.
[[nodiscard]] GpuReadings read_gpu_state(const Gpus& gpus, const fs::path& pci_devices = "/sys/bus/pci/devices");

// The load is an average over the last second, so it may be the job's own. If it seems high, this waits and reads
// again.
[[nodiscard]] GpuReadings read_settled_gpu_state(const Gpus& gpus);

// Throws if other work still keeps a device plainly busy after `timeout`.
void wait_for_idle_gpus(const Gpus& gpus, std::chrono::seconds timeout);

[[nodiscard]] json::value gpu_state_json(const Gpus& gpus, const GpuReadings& before, const GpuReadings& after);

// Lists the reasons why timings taken between the two readings may be off.
[[nodiscard]] std::vector<std::string> gpu_warnings(const GpuReadings& before, const GpuReadings& after);

}  // namespace kernelpad
