#include "runner/sandbox/warden.hpp"

#include <algorithm>
#include <array>
#include <climits>
#include <csignal>
#include <future>
#include <thread>

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/text/text.hpp"
#include "runner/sandbox/seccomp.hpp"
#include "runner/system/kernel_files.hpp"

namespace kernelpad {
namespace {

// The log's entries end in NUL. These two are no paths.
constexpr std::string_view k_log_begins = "watching";
constexpr std::string_view k_log_has_gap = "missed";

// These take the path first, and the next ones a folder's descriptor and then the path.
constexpr std::array k_path_calls{SCMP_SYS(open),     SCMP_SYS(stat),   SCMP_SYS(lstat), SCMP_SYS(access),
                                  SCMP_SYS(readlink), SCMP_SYS(execve), SCMP_SYS(chdir)};
constexpr std::array k_path_at_calls{SCMP_SYS(openat),     SCMP_SYS(openat2),   SCMP_SYS(newfstatat),
                                     SCMP_SYS(statx),      SCMP_SYS(faccessat), SCMP_SYS(faccessat2),
                                     SCMP_SYS(readlinkat), SCMP_SYS(execveat)};

// Up to `size` bytes; fewer where the caller's memory ends, and none if it cannot be read.
std::string read_memory(const seccomp_notif& call, std::uint64_t address, std::size_t size) {
    const Descriptor memory(open(fmt::format("/proc/{}/mem", call.pid).c_str(), O_RDONLY | O_CLOEXEC));
    std::string bytes(size, '\0');
    bytes.resize(std::max<ssize_t>(0, pread(memory.get(), bytes.data(), size, static_cast<off_t>(address))));
    return bytes;
}

// "" if the call only asks about an open file.
std::string path_looked_up(const seccomp_notif& call) {
    const bool is_listing = call.data.nr == SCMP_SYS(getdents64);
    const bool has_folder = is_listing || std::ranges::count(k_path_at_calls, call.data.nr) > 0;
    std::string name;
    if (const std::uint64_t address = call.data.args[has_folder ? 1 : 0]; !is_listing && address != 0) {
        name = read_memory(call, address, PATH_MAX);
        if (name.find('\0') == std::string::npos) {
            return std::string(k_log_has_gap);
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
    return closed ? std::string(k_log_has_gap)
                  : fmt::format("{}/{}{}", base.native(), name, name.ends_with('/') ? "." : "");
}

void log_entry(std::string_view entry) {
    write_all(k_result_descriptor, std::string(entry) + '\0', "the list of files");
}

[[noreturn]] void serve(int listener) {
    std::set<std::string> logged;
    log_entry(k_log_begins);
    seccomp_notif* call = nullptr;
    seccomp_notif_resp* answer = nullptr;
    if (seccomp_notify_alloc(&call, &answer) != 0) {
        _exit(1);
    }
    while (true) {
        *call = {};
        // It fails if the caller was interrupted meanwhile.
        if (seccomp_notify_receive(listener, call) != 0) {
            continue;
        }
        if (const auto [entry, is_new] = logged.insert(path_looked_up(*call)); is_new && !entry->empty()) {
            log_entry(*entry);
        }
        *answer = {.id = call->id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
        seccomp_notify_respond(listener, answer);
    }
}

// The listener, or -1 where the kernel gives none.
int hold_calls() try {
    SeccompFilter filter;
    for (const int call : k_path_calls) {
        filter.add(SCMP_ACT_NOTIFY, {call});
    }
    for (const int call : k_path_at_calls) {
        filter.add(SCMP_ACT_NOTIFY, {call});
    }
    filter.add(SCMP_ACT_NOTIFY, {SCMP_SYS(getdents64)});
    return filter.load() ? filter.listener() : -1;
} catch (const Error&) {
    return -1;
}

[[noreturn]] void end_as(pid_t command) {
    int status = 0;
    while (waitpid(-1, &status, __WALL) != command) {
    }
    if (WIFSIGNALED(status)) {
        sigset_t none;
        sigemptyset(&none);
        std::signal(WTERMSIG(status), SIG_DFL);
        pthread_sigmask(SIG_SETMASK, &none, nullptr);
        raise(WTERMSIG(status));
    }
    _exit(WEXITSTATUS(status));
}

}  // namespace

void exec_under_warden(const Orders& orders, const std::function<void()>& exec) {
    if (!orders.logs_lookups) {
        exec();
    }
    // Only an ancestor may read a process's memory, so orphans must come here.
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    prctl(PR_SET_DUMPABLE, 0);
    fcntl(k_result_descriptor, F_SETFD, FD_CLOEXEC);
    const std::vector<int> inherited = numbered_entries("/proc/self/fd");

    // A filter binds the thread that loads it, so another starts the command and this one stays free to answer.
    std::promise<int> started;
    std::thread parent([&] {
        const int listener = hold_calls();
        const pid_t command = fork();
        if (command == 0) {
            prctl(PR_SET_DUMPABLE, 1);
            exec();
        }
        started.set_value(listener);
        command > 0 ? end_as(command) : _exit(1);
    });
    const int listener = started.get_future().get();
    for (const int descriptor : inherited) {
        if (descriptor > k_result_descriptor && descriptor != listener) {
            close(descriptor);
        }
    }
    if (listener < 0) {
        parent.join();
    }
    serve(listener);
}

std::optional<std::set<std::string>> read_lookups(std::string_view log) {
    const std::vector<std::string_view> entries = split(log, '\0');
    if (entries.size() < 2 || entries.front() != k_log_begins || std::ranges::count(entries, k_log_has_gap) > 0) {
        return std::nullopt;
    }
    return std::set<std::string>(entries.begin() + 1, entries.end() - 1);
}

}  // namespace kernelpad
