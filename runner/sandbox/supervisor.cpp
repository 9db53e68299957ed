#include "runner/sandbox/supervisor.hpp"

#include <algorithm>
#include <csignal>
#include <thread>

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/limits.hpp"
#include "common/base/process.hpp"
#include "runner/sandbox/confine.hpp"
#include "runner/sandbox/watchdog.hpp"
#include "runner/system/kernel_files.hpp"

namespace kernelpad {
namespace {

// Makes this process adopt all orphans, and shields it from the command's signals, ptrace and reads of /proc. Returns a
// descriptor that becomes readable when a child ends.
Descriptor become_subreaper() {
    sigset_t signals;
    sigfillset(&signals);
    sigprocmask(SIG_SETMASK, &signals, nullptr);
    for (const int descriptor : numbered_entries("/proc/self/fd")) {
        if (descriptor > k_result_descriptor) {
            fcntl(descriptor, F_SETFD, FD_CLOEXEC);
        }
    }
    // An audit stops and continues its player, and waking this process for that would be on the audit's clock.
    struct sigaction ignoring_stops{};
    ignoring_stops.sa_flags = SA_NOCLDSTOP;
    sigaction(SIGCHLD, &ignoring_stops, nullptr);
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    Descriptor child_ended(signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK));
    if (!child_ended || prctl(PR_SET_CHILD_SUBREAPER, 1) != 0 || prctl(PR_SET_DUMPABLE, 0) != 0) {
        throw os_failure("supervise the command");
    }
    return child_ended;
}

pid_t start_command(const SandboxSpec& spec) {
    Pipe error_pipe = make_pipe();
    const pid_t pid = fork();
    if (pid < 0) {
        throw os_failure("fork");
    }
    if (pid == 0) {
        exec_confined(spec, error_pipe.write_end.get());
    }
    error_pipe.write_end.close();
    if (const std::string message = read_to_end(error_pipe.read_end.get()); !message.empty()) {
        throw failure(message);
    }
    return pid;
}

// Reaps the children that have ended. Returns the status of `command` if it is among them.
std::optional<int> reap_until(pid_t command) {
    int status = 0;
    for (pid_t pid = 0; (pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0;) {
        if (pid == command && (WIFEXITED(status) || WIFSIGNALED(status))) {
            return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
        }
    }
    return std::nullopt;
}

SupervisorReport watch_command(pid_t command, int child_ended, Watchdog& watchdog) {
    auto next_check = std::chrono::steady_clock::now() + k_watchdog_interval;
    while (true) {
        const auto wait = std::chrono::ceil<std::chrono::milliseconds>(next_check - std::chrono::steady_clock::now());
        std::array<pollfd, 2> events{{{k_control_descriptor, POLLIN, 0}, {child_ended, POLLIN, 0}}};
        poll(events.data(), events.size(), std::max(0, static_cast<int>(wait.count())));
        if (events[0].revents != 0) {
            return {};
        }
        if (signalfd_siginfo info{}; read(child_ended, &info, sizeof info) > 0) {
            if (const std::optional<int> status = reap_until(command)) {
                return {.status = *status};
            }
        }
        if (std::chrono::steady_clock::now() >= next_check) {
            if (std::optional<OverLimit> over = watchdog.check()) {
                return {.broken_limit = std::move(over->limit)};
            }
            next_check = std::chrono::steady_clock::now() + k_watchdog_interval;
        }
    }
}

bool has_living_children() {
    pid_t reaped = 0;
    do {
        reaped = waitpid(-1, nullptr, WNOHANG | __WALL);
    } while (reaped > 0);
    return reaped == 0;
}

void end_descendants() {
    while (has_living_children()) {
        for (const ProcessInfo& process : living_descendants()) {
            // A signal to the group also catches what was forked since the listing. The command has a session
            // of its own, so no stranger can be in one of its groups.
            if (process.group > 1 && process.group != getpgrp()) {
                kill(-process.group, SIGKILL);
            }
            kill(process.pid, SIGKILL);
        }
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
}

ResourceUsage usage_of_children(const Watchdog& watchdog) {
    rusage usage{};
    getrusage(RUSAGE_CHILDREN, &usage);
    const auto seconds = [](timeval time) {
        return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_usec) / 1e6;
    };
    return {.cpu_seconds = seconds(usage.ru_utime) + seconds(usage.ru_stime),
            .peak_memory_bytes = std::max<std::uint64_t>(usage.ru_maxrss * k_kib, watchdog.peak_memory_bytes())};
}

SupervisorReport run_and_watch(const SandboxSpec& spec) {
    if (!spec.cpus.empty()) {
        set_affinity(0, spec.cpus);
    }
    const Descriptor child_ended = become_subreaper();
    Watchdog watchdog(spec);
    const pid_t command = start_command(spec);
    const auto start = std::chrono::steady_clock::now();

    SupervisorReport report = watch_command(command, child_ended.get(), watchdog);
    report.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    report.left_processes = has_living_children();
    end_descendants();
    report.usage = usage_of_children(watchdog);
    // The limits are checked once more, since the runner is about to read what the command wrote.
    for (const std::optional<OverLimit>& over : {watchdog.check_control_group(), watchdog.check_disk({})}) {
        report.broken_limit = over ? over->limit : report.broken_limit;
    }
    return report;
}

}  // namespace

void supervise() {
    SupervisorReport report;
    try {
        report = run_and_watch(decode_spec(read_to_end(k_spec_descriptor)));
    } catch (const std::exception& error) {
        report.error = error.what();
        end_descendants();
    }
    const std::string text = encode_report(report);
    // exit() would run a sanitizer's leak check, which cannot attach to a process that is not dumpable.
    _exit(write(k_control_descriptor, text.data(), text.size()) < 0 ? 1 : 0);
}

}  // namespace kernelpad
