#include "runner/system/cores.hpp"

#include <algorithm>
#include <map>

#include <fmt/format.h>
#include <sched.h>

#include "common/text/text.hpp"
#include "runner/system/kernel_files.hpp"

namespace kernelpad {

Cpus affinity_of(pid_t thread) {
    cpu_set_t set;
    Cpus cpus;
    const bool is_known = sched_getaffinity(thread, sizeof set, &set) == 0;
    for (int cpu = 0; is_known && cpu < CPU_SETSIZE; ++cpu) {
        if (CPU_ISSET(cpu, &set)) {
            cpus.push_back(cpu);
        }
    }
    return cpus;
}

void set_affinity(pid_t thread, const Cpus& cpus) {
    cpu_set_t set;
    CPU_ZERO(&set);
    for (const int cpu : cpus) {
        CPU_SET(cpu, &set);
    }
    sched_setaffinity(thread, sizeof set, &set);
}

std::optional<CoreHalves> halve_cores(const Cpus& cpus, const fs::path& topology) {
    // A core is known by its socket and its first hardware thread.
    std::map<std::pair<int, int>, Cpus> cores;
    for (const int cpu : cpus) {
        const auto first_number_in = [&](const char* file) {
            const std::string text = read_kernel_file(topology / fmt::format("cpu{}/topology", cpu) / file);
            return parse_number<int>(text.substr(0, text.find_first_not_of("0123456789")));
        };
        const int socket = first_number_in("physical_package_id").value_or(0);
        cores[{socket, first_number_in("thread_siblings_list").value_or(cpu)}].push_back(cpu);
    }
    CoreHalves halves;
    for (bool is_for_lease = true; const auto& [core, threads] : cores) {
        std::ranges::copy(threads, std::back_inserter(is_for_lease ? halves.for_lease : halves.for_builds));
        is_for_lease = !is_for_lease;
    }
    std::ranges::sort(halves.for_lease);
    std::ranges::sort(halves.for_builds);
    return halves.for_builds.empty() ? std::nullopt : std::optional(std::move(halves));
}

}  // namespace kernelpad
