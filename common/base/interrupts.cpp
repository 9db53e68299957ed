#include "common/base/interrupts.hpp"

#include <chrono>
#include <csignal>
#include <cstdlib>
#include <optional>
#include <set>
#include <thread>

#include <unistd.h>

#include "common/base/files.hpp"

namespace kernelpad {
namespace {

struct Interrupts {
    // This is empty until catch_interrupts() is called.
    std::function<int(const Error&)> report;
    std::mutex mutex;
    std::function<void()> listener;
    std::set<fs::path> paths;
    std::set<pid_t> groups;
};

// The state is never destroyed, since a signal can come while the process exits.
Interrupts& interrupts() {
    static auto* const state = new Interrupts();
    return *state;
}

// The caller holds the mutex.
[[noreturn]] void clean_up_and_exit(const Error& reason) {
    const Interrupts& state = interrupts();
    for (const pid_t group : state.groups) {
        kill(-group, SIGKILL);
    }
    for (const fs::path& path : state.paths) {
        remove_tree(path);
    }
    // The report may block on a full pipe, and a further signal must then kill the process.
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
    std::_Exit(state.report(reason));
}

[[noreturn]] void wait_for_interrupts(sigset_t signals) {
    Interrupts& state = interrupts();
    std::optional<std::chrono::steady_clock::time_point> first;
    while (true) {
        siginfo_t signal{};
        const int number = sigwaitinfo(&signals, &signal);
        if (number < 0) {
            continue;
        }
        // A terminal that closes can send SIGHUP several times, and timeout(1) sends SIGTERM to its child and then to
        // the group that it leads. Neither must count as a second Ctrl-C.
        const auto now = std::chrono::steady_clock::now();
        const bool is_from_timeout = number == SIGTERM && signal.si_pid == getpgrp();
        if (first && (number == SIGHUP || (is_from_timeout && now < *first + std::chrono::seconds(1)))) {
            continue;
        }
        first = first.value_or(now);
        const std::scoped_lock lock(state.mutex);
        if (!state.listener) {
            clean_up_and_exit(Error(ErrorKind::interrupted, "interrupted"));
        }
        state.listener();
    }
}

}  // namespace

void catch_interrupts(std::function<int(const Error&)> report) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    // SIGHUP stays ignored under nohup.
    struct sigaction inherited{};
    if (sigaction(SIGHUP, nullptr, &inherited) == 0 && inherited.sa_handler != SIG_IGN) {
        sigaddset(&signals, SIGHUP);
    }
    pthread_sigmask(SIG_BLOCK, &signals, nullptr);
    interrupts().report = std::move(report);
    std::thread(wait_for_interrupts, signals).detach();
}

void exit_on_interrupt(const Error& reason) {
    const std::scoped_lock lock(interrupts().mutex);
    clean_up_and_exit(reason);
}

InterruptListener::InterruptListener(std::function<void()> handler) {
    const std::scoped_lock lock(interrupts().mutex);
    interrupts().listener = std::move(handler);
}

InterruptListener::~InterruptListener() {
    const std::scoped_lock lock(interrupts().mutex);
    interrupts().listener = nullptr;
}

InterruptCleanup::InterruptCleanup() : m_lock(interrupts().mutex, std::defer_lock) {
    if (interrupts().report) {
        m_lock.lock();
    }
}

void InterruptCleanup::add(const fs::path& path) {
    if (m_lock) {
        interrupts().paths.insert(path);
    }
}

void InterruptCleanup::add(pid_t group) {
    if (m_lock) {
        interrupts().groups.insert(group);
    }
}

void InterruptCleanup::forget(const fs::path& path) {
    if (m_lock) {
        interrupts().paths.erase(path);
    }
}

void InterruptCleanup::forget(pid_t group) {
    if (m_lock) {
        interrupts().groups.erase(group);
    }
}

}  // namespace kernelpad
