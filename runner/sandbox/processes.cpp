#include "runner/sandbox/processes.hpp"

#include <map>

#include <fmt/format.h>
#include <unistd.h>

#include "common/base/limits.hpp"
#include "common/text/text.hpp"
#include "runner/system/kernel_files.hpp"

namespace kernelpad {
namespace {

std::optional<ProcessInfo> read_process(pid_t pid) {
    // The process chooses its own name, which stands in parentheses before the fields.
    const std::string stat = read_kernel_file(fmt::format("/proc/{}/stat", pid));
    const std::vector<std::string_view> fields = split(std::string_view(stat).substr(stat.rfind(')') + 1), ' ');
    constexpr std::size_t parent = 2;
    constexpr std::size_t group = 3;
    constexpr std::size_t threads = 18;
    if (fields.size() <= threads) {
        return std::nullopt;
    }
    return ProcessInfo{.pid = pid,
                       .parent = parse_number<pid_t>(fields[parent]).value_or(0),
                       .group = parse_number<pid_t>(fields[group]).value_or(0),
                       .threads = parse_number<std::uint64_t>(fields[threads]).value_or(1)};
}

// Adds up the kilobytes under `keys`. A process whose first thread has ended shows them only under another thread.
std::optional<std::uint64_t> memory_total(pid_t pid, std::string_view file, std::initializer_list<const char*> keys) {
    const auto total_for = [&](pid_t thread) -> std::optional<std::uint64_t> {
        const std::string text = read_kernel_file(fmt::format("/proc/{}/task/{}/{}", pid, thread, file));
        if (!kernel_number(text, *keys.begin())) {
            return std::nullopt;
        }
        std::uint64_t total = 0;
        for (const char* key : keys) {
            total += kernel_number(text, key).value_or(0) * k_kib;
        }
        return total;
    };
    if (const auto total = total_for(pid)) {
        return total;
    }
    const std::vector<int> threads = numbered_entries(fmt::format("/proc/{}/task", pid));
    return threads.empty() ? std::nullopt : total_for(threads.back());
}

}  // namespace

std::vector<ProcessInfo> living_descendants(pid_t ancestor) {
    std::multimap<pid_t, ProcessInfo> by_parent;
    for (const pid_t pid : numbered_entries("/proc")) {
        if (const std::optional<ProcessInfo> process = read_process(pid)) {
            by_parent.emplace(process->parent, *process);
        }
    }
    std::vector<ProcessInfo> found;
    const auto take_children_of = [&](pid_t parent) {
        while (const auto child = by_parent.extract(parent)) {
            found.push_back(child.mapped());
        }
    };
    take_children_of(ancestor);
    for (std::size_t done = 0; done < found.size();) {
        take_children_of(found[done++].pid);
    }
    return found;
}

std::uint64_t threads_of_user(uid_t user) {
    std::uint64_t threads = 0;
    for (const pid_t pid : numbered_entries("/proc")) {
        const std::string status = read_kernel_file(fmt::format("/proc/{}/status", pid));
        if (kernel_number(status, "Uid") == user) {
            threads += kernel_number(status, "Threads").value_or(1);
        }
    }
    return threads;
}

bool can_measure_memory() {
    return kernel_number(read_kernel_file("/proc/self/status"), "RssAnon").has_value();
}

std::uint64_t resident_bytes(const ProcessInfo& process) {
    return memory_total(process.pid, "status", {"RssAnon", "RssShmem", "VmSwap"}).value_or(0);
}

std::uint64_t proportional_bytes(const ProcessInfo& process) {
    const auto bytes = memory_total(process.pid, "smaps_rollup", {"Pss_Anon", "Pss_Shmem", "SwapPss"});
    return bytes ? *bytes : resident_bytes(process);
}

}  // namespace kernelpad
