#include "runner/system/host.hpp"

#include <algorithm>
#include <thread>

#include <fmt/format.h>
#include <gnu/libc-version.h>
#include <sched.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "common/text/text.hpp"
#include "runner/system/kernel_files.hpp"

namespace kernelpad {
namespace {

utsname kernel_names() {
    utsname names{};
    uname(&names);
    return names;
}

}  // namespace

std::uint64_t usable_cpus() {
    cpu_set_t cpus;
    const bool known = sched_getaffinity(0, sizeof cpus, &cpus) == 0;
    return known ? CPU_COUNT(&cpus) : std::max(1U, std::thread::hardware_concurrency());
}

std::uint64_t usable_memory_bytes() {
    std::uint64_t bytes = static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
    // A container sees its own control group as the root.
    for (const char* file : {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"}) {
        bytes = std::min(bytes, parse_number<std::uint64_t>(trim(read_kernel_file(file))).value_or(bytes));
    }
    return bytes;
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
    Machine machine{.cpu_count = usable_cpus(),
                    .memory_bytes = usable_memory_bytes(),
                    .gpu_arch = gpus.arch(),
                    .driver_version = gpus.driver_version};
    for (const GpuDevice& device : gpus.devices) {
        machine.gpu_memory_bytes += device.memory_bytes;
    }
    return machine;
}

}  // namespace kernelpad
