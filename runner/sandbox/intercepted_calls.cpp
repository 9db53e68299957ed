#include "runner/sandbox/intercepted_calls.hpp"

#include <algorithm>
#include <array>
#include <climits>
#include <csignal>
#include <cstring>
#include <span>

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <unistd.h>

#include "runner/sandbox/landlock.hpp"
#include "runner/sandbox/processes.hpp"
#include "runner/sandbox/view.hpp"
#include "runner/system/kernel_files.hpp"

namespace kernelpad {
namespace {

// Each of these calls takes the target process as its first argument.
constexpr std::array k_signal_calls{SCMP_SYS(kill), SCMP_SYS(tkill), SCMP_SYS(tgkill), SCMP_SYS(rt_sigqueueinfo),
                                    SCMP_SYS(rt_tgsigqueueinfo)};
// The calls of the first list take a path first. Those of the second take a folder's descriptor and then a path.
constexpr std::array k_path_calls{SCMP_SYS(open),     SCMP_SYS(stat),   SCMP_SYS(lstat), SCMP_SYS(access),
                                  SCMP_SYS(readlink), SCMP_SYS(execve), SCMP_SYS(chdir)};
constexpr std::array k_path_at_calls{SCMP_SYS(openat),     SCMP_SYS(openat2),   SCMP_SYS(newfstatat),
                                     SCMP_SYS(statx),      SCMP_SYS(faccessat), SCMP_SYS(faccessat2),
                                     SCMP_SYS(readlinkat), SCMP_SYS(execveat)};

// Reads up to `size` bytes of the caller's memory. It returns fewer where that memory ends, and none if it is closed to
// us.
std::string read_memory(const InterceptedCall& call, std::uint64_t address, std::size_t size) {
    std::string bytes(size, '\0');
    const iovec ours{bytes.data(), size};
    const iovec theirs{reinterpret_cast<void*>(address), size};  // NOLINT(performance-no-int-to-ptr)
    bytes.resize(std::max<ssize_t>(0, process_vm_readv(static_cast<pid_t>(call.pid), &ours, 1, &theirs, 1, 0)));
    return bytes;
}

bool is_among(const InterceptedCall& call, std::span<const int> numbers) {
    return std::ranges::count(numbers, call.data.nr) > 0;
}

void intercept(SeccompFilter& filter, std::span<const int> numbers) {
    for (const int number : numbers) {
        filter.add(SCMP_ACT_NOTIFY, {number});
    }
}

pid_t process_field(pid_t thread, std::string_view name) {
    return static_cast<pid_t>(
        kernel_number(read_kernel_file(fmt::format("/proc/{}/status", thread)), name).value_or(0));
}

// The path may be swapped at any moment, so the socket is opened first, and from then on named by its descriptor.
Descriptor open_own_socket(const InterceptedCall& call, const char* name, const SandboxSpec& spec) {
    Descriptor socket(open((fs::path(fmt::format("/proc/{}/cwd", call.pid)) / name).c_str(), O_PATH | O_CLOEXEC));
    if (!socket) {
        return socket;
    }
    const fs::path real = fs::read_symlink(fmt::format("/proc/self/fd/{}", socket.get()));
    if (std::ranges::none_of(spec.writable, [&](const std::string& folder) { return is_within(real, folder); })) {
        socket.close();
        errno = EACCES;
    }
    return socket;
}

// Replaces the caller's descriptor with `socket`, and keeps the flags that the caller had set.
int replace_callers_socket(const InterceptedCall& call, int listener, const Descriptor& socket) {
    const auto number = static_cast<std::uint32_t>(call.data.args[0]);
    const std::string info = read_kernel_file(fmt::format("/proc/{}/fdinfo/{}", call.pid, number));
    const auto flags = std::strtoul(std::string(kernel_field(info, "flags").value_or("")).c_str(), nullptr, 8);
    fcntl(socket.get(), F_SETFL, flags & O_NONBLOCK);
    seccomp_notif_addfd request{.id = call.id,
                                .flags = SECCOMP_ADDFD_FLAG_SETFD,
                                .srcfd = static_cast<std::uint32_t>(socket.get()),
                                .newfd = number,
                                .newfd_flags = static_cast<std::uint32_t>(flags & O_CLOEXEC)};
    return ioctl(listener, SECCOMP_IOCTL_NOTIF_ADDFD, &request) < 0 ? errno : 0;
}

}  // namespace

void intercept_lookups(SeccompFilter& filter) {
    intercept(filter, k_path_calls);
    intercept(filter, k_path_at_calls);
    filter.add(SCMP_ACT_NOTIFY, {SCMP_SYS(getdents64)});
}

void intercept_connections(SeccompFilter& filter) {
    filter.add(SCMP_ACT_NOTIFY, {SCMP_SYS(connect)});
    // A datagram is sent without connect(), so it could not be checked. A raw Unix socket is a datagram socket too.
    for (const scmp_datum_t type : {SOCK_DGRAM, SOCK_RAW}) {
        filter.add(SCMP_ACT_ERRNO(EACCES), {SCMP_SYS(socket), SCMP_SYS(socketpair)},
                   {{0, SCMP_CMP_MASKED_EQ, UINT32_MAX, AF_UNIX}, {1, SCMP_CMP_MASKED_EQ, 0xf, type}});
    }
}

void intercept_signals(SeccompFilter& filter) {
    intercept(filter, k_signal_calls);
    // These calls cannot be checked, since they name their target by a descriptor or have the kernel send the signal
    // later.
    filter.add(SCMP_ACT_ERRNO(ENOSYS), {SCMP_SYS(pidfd_send_signal)});
    for (const scmp_datum_t request : {F_SETOWN, F_SETOWN_EX}) {
        filter.add(SCMP_ACT_ERRNO(EPERM), {SCMP_SYS(fcntl)}, {{1, SCMP_CMP_MASKED_EQ, UINT32_MAX, request}});
    }
    for (const scmp_datum_t request : {FIOSETOWN, SIOCSPGRP}) {
        filter.add(SCMP_ACT_ERRNO(EPERM), {SCMP_SYS(ioctl)}, {{1, SCMP_CMP_MASKED_EQ, UINT32_MAX, request}});
    }
}

std::optional<std::string> path_looked_up(const InterceptedCall& call) {
    if (!is_among(call, k_path_calls) && !is_among(call, k_path_at_calls) && call.data.nr != SCMP_SYS(getdents64)) {
        return "";
    }
    const bool is_listing = call.data.nr == SCMP_SYS(getdents64);
    const bool has_folder = is_listing || is_among(call, k_path_at_calls);
    std::string name;
    if (const std::uint64_t address = call.data.args[has_folder ? 1 : 0]; !is_listing && address != 0) {
        name = read_memory(call, address, PATH_MAX);
        if (name.find('\0') == std::string::npos) {
            return std::nullopt;
        }
        name.resize(name.find('\0'));
    }
    if (name.starts_with('/') || (name.empty() && !is_listing)) {
        return name.ends_with('/') ? name + '.' : name;
    }
    const int folder = has_folder ? static_cast<int>(call.data.args[0]) : AT_FDCWD;
    std::error_code closed;
    const fs::path base = fs::read_symlink(
        folder == AT_FDCWD ? fmt::format("/proc/{}/cwd", call.pid) : fmt::format("/proc/{}/fd/{}", call.pid, folder),
        closed);
    if (closed) {
        return std::nullopt;
    }
    return fmt::format("{}/{}{}", base.native(), name, name.ends_with('/') ? "." : "");
}

int connect_for_caller(const InterceptedCall& call, int listener, const SandboxSpec& spec) {
    sockaddr_un address{};
    const std::string bytes =
        read_memory(call, call.data.args[1], std::min<socklen_t>(call.data.args[2], sizeof address));
    std::memcpy(&address, bytes.data(), std::min(bytes.size(), sizeof address - 1));
    socklen_t size = bytes.size();
    // From version 6 on, Landlock keeps this process from the machine's abstract sockets. Before that, all are refused.
    const bool is_abstract = address.sun_path[0] == '\0';
    if (address.sun_family != AF_UNIX || (is_abstract && spec.landlock_version < k_landlock_with_scopes)) {
        return EACCES;
    }
    const Descriptor file = is_abstract ? Descriptor() : open_own_socket(call, address.sun_path, spec);
    if (file) {
        *fmt::format_to(address.sun_path, "/proc/self/fd/{}", file.get()) = '\0';
        size = sizeof address;
    } else if (!is_abstract) {
        return errno;
    }
    for (const int type : {SOCK_STREAM, SOCK_SEQPACKET}) {
        const Descriptor socket(::socket(AF_UNIX, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
        if (connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), size) == 0) {
            return replace_callers_socket(call, listener, socket);
        }
        if (errno != EPROTOTYPE && errno != ECONNREFUSED) {
            return errno;
        }
    }
    return ECONNREFUSED;
}

bool sends_signal(const InterceptedCall& call) {
    return is_among(call, k_signal_calls);
}

bool signal_stays_inside(const InterceptedCall& call) {
    const auto target = static_cast<pid_t>(call.data.args[0]);
    if (target == 0 || process_field(static_cast<pid_t>(call.pid), "Tgid") == getpid()) {
        return true;
    }
    // A process group lies within one session, and the sandbox has its own. If the target does not exist, the call goes
    // ahead so that the kernel reports that.
    const pid_t process = target > 0 ? process_field(target, "Tgid") : 0;
    return (target != -1 && kill(target, 0) != 0 && errno == ESRCH) ||
           std::ranges::any_of(living_descendants(), [&](const ProcessInfo& one) {
               return target > 0 ? one.pid == process : one.group == -static_cast<std::int64_t>(target);
           });
}

}  // namespace kernelpad
