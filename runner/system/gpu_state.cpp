#include "runner/system/gpu_state.hpp"

#include <algorithm>
#include <array>
#include <thread>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "common/text/text.hpp"
#include "runner/system/cancellation.hpp"
#include "runner/system/gpu_tools.hpp"
#include "runner/system/kernel_files.hpp"

namespace kernelpad {
namespace {

constexpr double k_busy_percent = 10;
constexpr double k_plainly_busy_percent = 50;
constexpr std::chrono::milliseconds k_settling_time{1200};

// These bits of NVML's clock event reasons slow a device down against its operator's wish.
constexpr std::array<std::pair<std::uint64_t, const char*>, 5> k_throttle_reasons{{
    {0x04, "power cap"},
    {0x08, "hardware slowdown"},
    {0x20, "thermal slowdown"},
    {0x40, "hardware thermal slowdown"},
    {0x80, "power brake"},
}};

std::optional<std::vector<std::string>> throttle_reasons(std::string_view mask) {
    std::uint64_t bits = 0;
    if (!mask.starts_with("0x") ||
        std::from_chars(mask.data() + 2, mask.data() + mask.size(), bits, 16).ec != std::errc{}) {
        return std::nullopt;
    }
    std::vector<std::string> reasons;
    for (const auto& [bit, reason] : k_throttle_reasons) {
        if ((bits & bit) != 0) {
            reasons.emplace_back(reason);
        }
    }
    return reasons;
}

GpuReadings read_nvidia_state(const Gpus& gpus) {
    GpuReadings readings;
    for (SmiRow& row : query_nvidia_smi({"pci.bus_id", "clocks.sm", "clocks.mem", "temperature.gpu", "power.draw",
                                         "utilization.gpu", "clocks_throttle_reasons.active"})) {
        const auto device = std::ranges::find(gpus.devices, pci_address_of(row), &GpuDevice::pci_address);
        if (device != gpus.devices.end()) {
            readings.push_back({.device = static_cast<std::size_t>(device - gpus.devices.begin()),
                                .clock_mhz = parse_number<double>(row["clocks.sm"]),
                                .memory_clock_mhz = parse_number<double>(row["clocks.mem"]),
                                .temperature_celsius = parse_number<double>(row["temperature.gpu"]),
                                .power_watts = parse_number<double>(row["power.draw"]),
                                .busy_percent = parse_number<double>(row["utilization.gpu"]),
                                .throttling = throttle_reasons(row["clocks_throttle_reasons.active"])});
        }
    }
    return readings;
}

// Reads the first of the files that the device has.
std::optional<double> read_sensor(const fs::path& folder, std::initializer_list<const char*> files, double unit) {
    for (const char* file : files) {
        if (const std::optional<double> value = parse_number<double>(trim(read_kernel_file(folder / file)))) {
            return *value / unit;
        }
    }
    return std::nullopt;
}

GpuReading read_amd_state(std::size_t device, const fs::path& folder) {
    std::error_code missing;
    const fs::directory_iterator monitors(folder / "hwmon", missing);
    const fs::path sensors = monitors == fs::directory_iterator() ? folder : monitors->path();
    return {.device = device,
            .clock_mhz = read_sensor(sensors, {"freq1_input"}, 1e6),
            .memory_clock_mhz = read_sensor(sensors, {"freq2_input"}, 1e6),
            .temperature_celsius = read_sensor(sensors, {"temp1_input", "temp2_input"}, 1e3),
            .power_watts = read_sensor(sensors, {"power1_average", "power1_input"}, 1e6),
            .busy_percent = read_sensor(folder, {"gpu_busy_percent"}, 1)};
}

bool is_busy(const GpuReading& reading) {
    return reading.busy_percent.value_or(0) >= k_busy_percent;
}

json::array readings_json(const GpuReadings& readings) {
    json::array array;
    for (const GpuReading& reading : readings) {
        json::value throttling;
        if (reading.throttling) {
            throttling = json_array(*reading.throttling);
        }
        array.push_back(json::object{{"device", reading.device},
                                     {"clock_mhz", json_or_null(reading.clock_mhz)},
                                     {"memory_clock_mhz", json_or_null(reading.memory_clock_mhz)},
                                     {"temperature_celsius", json_or_null(reading.temperature_celsius)},
                                     {"power_watts", json_or_null(reading.power_watts)},
                                     {"busy_percent", json_or_null(reading.busy_percent)},
                                     {"throttling", throttling}});
    }
    return array;
}

}  // namespace

GpuReadings read_gpu_state(const Gpus& gpus, const fs::path& pci_devices) {
    if (gpus.runtime == Runtime::cuda) {
        return read_nvidia_state(gpus);
    }
    GpuReadings readings;
    readings.reserve(gpus.devices.size());
    for (std::size_t i = 0; i < gpus.devices.size(); ++i) {
        readings.push_back(read_amd_state(i, pci_devices / gpus.devices[i].pci_address));
    }
    return readings;
}

GpuReadings read_settled_gpu_state(const Gpus& gpus) {
    GpuReadings readings = read_gpu_state(gpus);
    if (std::ranges::any_of(readings, is_busy)) {
        std::this_thread::sleep_for(k_settling_time);
        readings = read_gpu_state(gpus);
    }
    return readings;
}

void wait_for_idle_gpus(const Gpus& gpus, std::chrono::seconds timeout) {
    const auto deadline = std::chrono::steady_clock::now() + timeout;
    while (!cancellation_requested()) {
        const GpuReadings readings = read_gpu_state(gpus);
        const auto busy = std::ranges::find_if(
            readings, [](const GpuReading& reading) { return reading.busy_percent >= k_plainly_busy_percent; });
        if (busy == readings.end()) {
            return;
        }
        if (std::chrono::steady_clock::now() >= deadline) {
            throw failure(
                fmt::format("GPU {} is still {:.0f}% busy with other work after {} s, so nothing can be ranked",
                            busy->device, *busy->busy_percent, timeout.count()),
                "give the runner a GPU of its own");
        }
        std::this_thread::sleep_for(k_settling_time);
    }
}

json::value gpu_state_json(const Gpus& gpus, const GpuReadings& before, const GpuReadings& after) {
    if (gpus.devices.empty()) {
        return nullptr;
    }
    return json::object{
        {"driver_version", gpus.driver_version}, {"before", readings_json(before)}, {"after", readings_json(after)}};
}

std::vector<std::string> gpu_warnings(const GpuReadings& before, const GpuReadings& after) {
    std::vector<std::string> warnings;
    for (const GpuReading& reading : before) {
        if (is_busy(reading)) {
            warnings.push_back(fmt::format(
                "GPU {} was {:.0f}% busy before the stage began; for true timings give the runner a GPU of its own",
                reading.device, *reading.busy_percent));
        }
    }
    for (const GpuReading& reading : after) {
        if (reading.throttling && !reading.throttling->empty()) {
            warnings.push_back(fmt::format("GPU {} was throttled ({}); for steady timings lock its clocks lower",
                                           reading.device, fmt::join(*reading.throttling, ", ")));
        }
    }
    return warnings;
}

}  // namespace kernelpad
