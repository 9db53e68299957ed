#include "runner/system/host.hpp"

#include <algorithm>
#include <thread>

#include <fmt/format.h>
#include <gnu/libc-version.h>
#include <sched.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "common/base/environment.hpp"
#include "common/text/text.hpp"
#include "common/text/utf8.hpp"
#include "runner/system/kernel_files.hpp"

namespace kernelpad {
namespace {

constexpr const char* k_control_groups = "/sys/fs/cgroup";

utsname kernel_names() {
    utsname names{};
    uname(&names);
    return names;
}

// A pod gets a new host name for each job, so its GPU is the better name. The first device is the one that is timed.
std::string machine_name(const Gpus& gpus) {
    const std::string given = get_env("KERNELPAD_MACHINE_NAME").value_or("");
    if (!trim(given).empty()) {
        return printable_line(trim(given));
    }
    if (!gpus.devices.empty() && !gpus.devices.front().uuid.empty()) {
        return gpus.devices.front().uuid;
    }
    return kernel_names().nodename;
}

}  // namespace

std::uint64_t usable_cpus() {
    cpu_set_t cpus;
    const bool known = sched_getaffinity(0, sizeof cpus, &cpus) == 0;
    return known ? CPU_COUNT(&cpus) : std::max(1U, std::thread::hardware_concurrency());
}

std::uint64_t physical_memory_bytes() {
    return static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
}

fs::path own_control_group(const std::string& controller) {
    // Version 1 has a tree for each controller, and version 2 has one unnamed tree for all that are left.
    const std::string groups = read_kernel_file("/proc/self/cgroup");
    for (const std::string& tree : {controller, std::string()}) {
        for (const std::string_view line : split_lines(groups)) {
            if (const std::size_t start = line.find(":" + tree + ":/"); start != std::string_view::npos) {
                return fs::path(k_control_groups) / tree / line.substr(start + tree.size() + 3);
            }
        }
    }
    return {};
}

std::uint64_t usable_memory_bytes() {
    // Most containers see their own group as the root. A privileged one sees the whole tree, and the limit of any group
    // above its own applies too.
    std::vector<fs::path> groups{k_control_groups, fs::path(k_control_groups) / "memory"};
    for (fs::path group = own_control_group("memory"); group.has_relative_path(); group = group.parent_path()) {
        groups.push_back(group);
    }
    std::uint64_t bytes = physical_memory_bytes();
    for (const fs::path& group : groups) {
        for (const char* file : {"memory.max", "memory.limit_in_bytes"}) {
            bytes = std::min(bytes, parse_number<std::uint64_t>(trim(read_kernel_file(group / file))).value_or(bytes));
        }
    }
    return bytes;
}

std::uint64_t free_bytes(const fs::path& folder) {
    std::error_code missing;
    const fs::space_info space = fs::space(folder, missing);
    return missing ? 0 : space.available;
}

std::string cpu_name() {
    const std::string info = read_kernel_file("/proc/cpuinfo");
    const utsname names = kernel_names();
    return std::string(kernel_field(info, "model name").value_or(names.machine));
}

SystemInfo describe_system(const Gpus& gpus) {
    const utsname names = kernel_names();
    return {
        .gpu = gpus.devices.empty() ? "" : gpus.devices.front().name,
        .device_count = std::ssize(gpus.devices),
        .cpu = cpu_name(),
        .runtime = std::string(name_of(gpus.runtime)),
        .platform =
            fmt::format("{}-{}-{}-with-glibc{}", names.sysname, names.release, names.machine, gnu_get_libc_version()),
        .hostname = names.nodename,
    };
}

Machine describe_machine(const Gpus& gpus) {
    Machine machine{.name = machine_name(gpus),
                    .cpu_count = usable_cpus(),
                    .memory_bytes = usable_memory_bytes(),
                    .gpu_arch = gpus.arch(),
                    .driver_version = gpus.driver_version};
    for (const GpuDevice& device : gpus.devices) {
        machine.gpu_memory_bytes += device.memory_bytes;
    }
    return machine;
}

}  // namespace kernelpad
