#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <sys/types.h>
#include <unistd.h>

namespace kernelpad {

struct ProcessInfo {
    pid_t pid = 0;
    pid_t parent = 0;
    pid_t group = 0;
    std::uint64_t threads = 0;
};

// Lists the descendants of a process. A subreaper adopts orphans, so it finds all that it ever started.
[[nodiscard]] std::vector<ProcessInfo> living_descendants(pid_t ancestor = getpid());

// Counts what RLIMIT_NPROC counts, as far as /proc shows it.
[[nodiscard]] std::uint64_t threads_of_user(uid_t user);

// Returns false if /proc does not tell what the next two functions read, as under gVisor.
[[nodiscard]] bool can_measure_memory();
// Returns the memory that no file backs. Pages that processes share count in full for each.
[[nodiscard]] std::uint64_t resident_bytes(const ProcessInfo& process);
// Returns the same with shared pages divided among their users, which is slow to find out.
[[nodiscard]] std::uint64_t proportional_bytes(const ProcessInfo& process);

}  // namespace kernelpad
