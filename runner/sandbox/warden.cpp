#include "runner/sandbox/warden.hpp"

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
#include "runner/sandbox/held_calls.hpp"
#include "runner/sandbox/landlock.hpp"
#include "runner/system/kernel_files.hpp"

namespace kernelpad {
namespace {

// The log's entries end in NUL. These two are no paths.
constexpr std::string_view k_log_begins = "watching";
constexpr std::string_view k_log_has_gap = "missed";

// From Linux 6.6 on, caller and warden can hand the CPU straight to each other. A compiler makes thousands of calls.
constexpr unsigned long k_set_listener_flags = SECCOMP_IOW(4, std::uint64_t);
constexpr unsigned long k_switch_directly = 1;

// Where Landlock is too old to do it. With the network open there is no telling one connection from another.
bool guards_connections(const Orders& orders) {
    return orders.landlock_version < k_landlock_with_named_sockets && !orders.internet_sockets;
}

bool guards_signals(const Orders& orders) {
    return orders.isolation == Isolation::landlock && orders.landlock_version < k_landlock_with_scopes;
}

void log_entry(std::string_view entry) {
    write_all(k_result_descriptor, std::string(entry) + '\0', "the list of files");
}

[[noreturn]] void serve(int listener, const Orders& orders) {
    std::set<std::string> logged{""};
    if (orders.logs_lookups) {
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
        // It fails if the caller was interrupted meanwhile.
        if (seccomp_notify_receive(listener, call) != 0) {
            continue;
        }
        *answer = {.id = call->id};
        if (call->data.nr == SCMP_SYS(connect)) {
            answer->error = -connect_for(*call, listener, orders);
        } else if (sends_signal(*call) && !stays_inside(*call)) {
            answer->error = -EPERM;
        } else {
            answer->flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
        }
        const std::optional<std::string> path = path_looked_up(*call);
        // A call that was interrupted meanwhile has looked nothing up, and comes again if it is restarted.
        if (!path && seccomp_notify_id_valid(listener, call->id) != 0) {
            continue;
        }
        if (const auto [entry, is_new] = logged.insert(path.value_or(std::string(k_log_has_gap))); is_new) {
            log_entry(*entry);
        }
        seccomp_notify_respond(listener, answer);
    }
}

// The listener, or -1 if the kernel gives none and the command can do without.
int hold_calls(const Orders& orders) {
    SeccompFilter filter;
    if (orders.logs_lookups) {
        hold_lookups(filter);
    }
    if (guards_connections(orders)) {
        hold_connections(filter);
    }
    if (guards_signals(orders)) {
        hold_signals(filter);
    }
    if (filter.load()) {
        return filter.listener();
    }
    if (orders.isolation == Isolation::landlock && guards_connections(orders)) {
        throw failure("this Landlock leaves the machine's sockets open, and seccomp cannot watch them here");
    }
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
    if (!orders.logs_lookups && !guards_connections(orders) && !guards_signals(orders)) {
        exec();
    }
    // Only an ancestor may read a process's memory, so orphans must come here.
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    prctl(PR_SET_DUMPABLE, 0);
    if (orders.logs_lookups) {
        fcntl(k_result_descriptor, F_SETFD, FD_CLOEXEC);
    }
    const std::vector<int> inherited = numbered_entries("/proc/self/fd");

    // A filter binds the thread that loads it, so another starts the command and this one stays free to answer.
    std::promise<int> started;
    std::thread([&] {
        int listener = -1;
        try {
            listener = hold_calls(orders);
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
        command > 0 ? end_as(command) : _exit(1);
    }).detach();
    const int listener = started.get_future().get();
    for (const int descriptor : inherited) {
        if (descriptor > k_result_descriptor && descriptor != listener) {
            close(descriptor);
        }
    }
    if (listener >= 0) {
        serve(listener, orders);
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
