#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <sys/types.h>

namespace kernelpad {

struct ProcessInfo {
    pid_t pid = 0;
    pid_t parent = 0;
    pid_t group = 0;
    std::uint64_t threads = 0;
};

// Of this process. A subreaper's are all that it ever started.
[[nodiscard]] std::vector<ProcessInfo> living_descendants();

// What counts against RLIMIT_NPROC, as far as /proc shows it.
[[nodiscard]] std::uint64_t threads_of_user(uid_t user);

// Memory that no file backs. Pages that processes share count in full for each.
[[nodiscard]] std::uint64_t resident_bytes(const ProcessInfo& process);
// The same with shared pages divided among their users. Slow.
[[nodiscard]] std::uint64_t proportional_bytes(const ProcessInfo& process);

}  // namespace kernelpad
