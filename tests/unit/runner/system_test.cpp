#include <doctest/doctest.h>

#include "common/base/limits.hpp"
#include "runner/system/gpu_state.hpp"
#include "runner/system/gpu_tools.hpp"
#include "runner/system/runner_settings.hpp"

namespace kernelpad {
namespace {

TEST_CASE("KFD's nodes give the GPUs and leave out the CPU") {
    const TempDir nodes;
    write_file(nodes.path() / "0/properties", "cpu_cores_count 64\ngfx_target_version 0\n");
    write_file(nodes.path() / "2/properties", "gfx_target_version 90010\nlocation_id 49409\ndomain 1\n");
    write_file(nodes.path() / "2/mem_banks/0/properties", "heap_type 1\nsize_in_bytes 68702699520\n");
    write_file(nodes.path() / "10/properties", "gfx_target_version 90402\n");

    const Gpus gpus = read_kfd_topology(nodes.path());
    REQUIRE(gpus.devices.size() == 2);
    CHECK(gpus.devices[0].arch == "gfx90a");
    CHECK(gpus.devices[0].pci_address == "0001:c1:00.1");
    CHECK(gpus.devices[0].memory_bytes == 68702699520);
    CHECK(gpus.devices[1].arch == "gfx942");
    CHECK(read_kfd_topology(nodes.path() / "absent").devices.empty());
}

TEST_CASE("an AMD device's state comes from its driver's files") {
    const TempDir devices;
    write_file(devices.path() / "0000:c1:00.0/gpu_busy_percent", "55\n");
    write_file(devices.path() / "0000:c1:00.0/hwmon/hwmon4/freq1_input", "2100000000\n");
    write_file(devices.path() / "0000:c1:00.0/hwmon/hwmon4/temp2_input", "46500\n");

    const GpuReadings readings =
        read_gpu_state({.runtime = Runtime::rocm, .devices = {{.pci_address = "0000:c1:00.0"}}}, devices.path());
    REQUIRE(readings.size() == 1);
    CHECK(readings[0].clock_mhz == 2100);
    CHECK(readings[0].temperature_celsius == 46.5);
    CHECK_FALSE(readings[0].power_watts);
    CHECK(gpu_warnings(readings, {}).at(0).starts_with("GPU 0 was 55% busy"));
}

TEST_CASE("sizes are read as people write them") {
    for (const char* size : {"1536M", "1.5G", "1.5 GiB", "1.5Gi", " 1.5gb ", "1610612736"}) {
        CAPTURE(size);
        CHECK(read_runner_settings({{"KERNELPAD_DISK_LIMIT", size}}).limits.disk_bytes == 1536 * k_mib);
    }
    CHECK(read_runner_settings({{"KERNELPAD_CACHE_LIMIT", "0"}}).cache_bytes == 0);
}

TEST_CASE("a wrong setting is named") {
    const std::vector<std::pair<const char*, const char*>> settings{
        {"KERNELPAD_MEMORY_LIMIT", "8"},   {"KERNELPAD_MEMORY_LIMIT", "-1G"},
        {"KERNELPAD_DISK_LIMIT", "1,5G"},  {"KERNELPAD_DISK_LIMIT", "99999999999T"},
        {"KERNELPAD_PROCESS_LIMIT", "0"},  {"KERNELPAD_BUILD_TIMEOUT", "2m"},
        {"KERNELPAD_ISOLATION", "docker"}, {"KERNELPAD_SANDBOX_PATHS", "/usr:relative"},
    };
    for (const auto& setting : settings) {
        const Environment environment{{setting.first, setting.second}};
        CHECK_THROWS_WITH_AS((void)read_runner_settings(environment), doctest::Contains(setting.first), Error);
    }
}

}  // namespace
}  // namespace kernelpad
