#include "runner/sandbox/seccomp_notifier.hpp"

#include <algorithm>
#include <csignal>
#include <future>
#include <thread>

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/text/text.hpp"
#include "runner/sandbox/intercepted_calls.hpp"
#include "runner/sandbox/landlock.hpp"
#include "runner/system/kernel_files.hpp"

namespace kernelpad {
namespace {

// The log's entries end in NUL. Each is a path or one of these two markers.
constexpr std::string_view k_log_begins = "watching";
constexpr std::string_view k_log_has_gap = "missed";

constexpr unsigned k_api_with_notifications = 5;

// From Linux 6.6 on, the caller and the notifier can hand the CPU straight to each other. That matters because a
// compiler makes thousands of calls.
constexpr unsigned long k_set_listener_flags = SECCOMP_IOW(4, std::uint64_t);
constexpr unsigned long k_switch_directly = 1;

// The notifier checks connections where Landlock is too old to, unless the command may use the network anyway.
bool guards_connections(const SandboxSpec& spec) {
    return spec.landlock_version < k_landlock_with_named_sockets && !spec.internet_sockets;
}

bool guards_signals(const SandboxSpec& spec) {
    return spec.isolation == Isolation::landlock && spec.landlock_version < k_landlock_with_scopes;
}

void log_entry(std::string_view entry) {
    write_all(k_result_descriptor, std::string(entry) + '\0', "the list of files");
}

[[noreturn]] void serve(int listener, const SandboxSpec& spec) {
    std::set<std::string> logged{""};
    if (spec.logs_lookups) {
        log_entry(k_log_begins);
    }
    ioctl(listener, k_set_listener_flags, k_switch_directly);
    seccomp_notif* call = nullptr;
    seccomp_notif_resp* answer = nullptr;
    if (seccomp_notify_alloc(&call, &answer) != 0) {
        _exit(1);
    }
    while (true) {
        *call = {};
        // Receiving fails if the caller was interrupted meanwhile.
        if (seccomp_notify_receive(listener, call) != 0) {
            continue;
        }
        *answer = {.id = call->id};
        if (call->data.nr == SCMP_SYS(connect)) {
            answer->error = -connect_for_caller(*call, listener, spec);
        } else if (sends_signal(*call) && !signal_stays_inside(*call)) {
            answer->error = -EPERM;
        } else {
            answer->flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
        }
        if (std::string entry = path_looked_up(*call).value_or(std::string(k_log_has_gap)); !logged.contains(entry)) {
            // A call that was interrupted meanwhile has looked nothing up, and its memory may hold anything by now. It
            // comes again if it is restarted.
            if (seccomp_notify_id_valid(listener, call->id) != 0) {
                continue;
            }
            log_entry(entry);
            logged.insert(std::move(entry));
        }
        seccomp_notify_respond(listener, answer);
    }
}

// Returns the listener, or -1 if the kernel gives none and the command can do without.
int intercept_calls(const SandboxSpec& spec) {
    // libseccomp refuses even to add a rule if the kernel has no notifications, as under gVisor.
    if (seccomp_api_get() >= k_api_with_notifications) {
        SeccompFilter filter;
        if (spec.logs_lookups) {
            intercept_lookups(filter);
        }
        if (guards_connections(spec)) {
            intercept_connections(filter);
        }
        if (guards_signals(spec)) {
            intercept_signals(filter);
        }
        if (filter.load()) {
            return filter.listener();
        }
    }
    if (spec.isolation == Isolation::landlock && guards_connections(spec)) {
        throw failure("this Landlock leaves the machine's sockets open, and seccomp cannot watch them here");
    }
    return -1;
}

[[noreturn]] void exit_like(pid_t command) {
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

void exec_under_notifier(const SandboxSpec& spec, const std::function<void()>& exec) {
    if (!spec.logs_lookups && !guards_connections(spec) && !guards_signals(spec)) {
        exec();
    }
    // Only an ancestor may read a process's memory, so this process must adopt the orphans.
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    prctl(PR_SET_DUMPABLE, 0);
    if (spec.logs_lookups) {
        fcntl(k_result_descriptor, F_SETFD, FD_CLOEXEC);
    }
    const std::vector<int> inherited = numbered_entries("/proc/self/fd");

    // A filter applies to the thread that loads it, so a second thread starts the command and this one stays free to
    // answer.
    std::promise<int> started;
    std::thread([&] {
        int listener = -1;
        try {
            listener = intercept_calls(spec);
        } catch (const Error&) {
            started.set_exception(std::current_exception());
            return;
        }
        const pid_t command = fork();
        if (command == 0) {
            prctl(PR_SET_DUMPABLE, 1);
            exec();
        }
        started.set_value(listener);
        command > 0 ? exit_like(command) : _exit(1);
    }).detach();
    const int listener = started.get_future().get();
    for (const int descriptor : inherited) {
        if (descriptor > k_result_descriptor && descriptor != listener) {
            close(descriptor);
        }
    }
    if (listener >= 0) {
        serve(listener, spec);
    }
    while (true) {
        pause();
    }
}

std::optional<std::set<std::string>> read_lookups(std::string_view log) {
    const std::vector<std::string_view> entries = split(log, '\0');
    if (entries.size() < 2 || entries.front() != k_log_begins || std::ranges::count(entries, k_log_has_gap) > 0) {
        return std::nullopt;
    }
    return std::set<std::string>(entries.begin() + 1, entries.end() - 1);
}

}  // namespace kernelpad
