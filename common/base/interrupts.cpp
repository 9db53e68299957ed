#include "common/base/interrupts.hpp"

#include <csignal>
#include <cstdlib>
#include <set>
#include <thread>

#include "common/base/files.hpp"

namespace kernelpad {
namespace {

struct Interrupts {
    bool are_caught = false;
    std::mutex mutex;
    std::function<void()> listener;
    std::set<fs::path> paths;
    std::set<pid_t> groups;
};

// Never destroyed, since a signal can come while the process exits.
Interrupts& interrupts() {
    static auto* const state = new Interrupts();
    return *state;
}

[[noreturn]] void answer_interrupts(sigset_t signals, const std::function<int()>& last_words) {
    Interrupts& state = interrupts();
    for (bool is_first = true;; is_first = false) {
        int number = 0;
        sigwait(&signals, &number);
        // A terminal that closes can send several, and none of them says "leave at once".
        if (number == SIGHUP && !is_first) {
            continue;
        }
        const std::scoped_lock lock(state.mutex);
        if (state.listener) {
            state.listener();
            continue;
        }
        for (const pid_t group : state.groups) {
            kill(-group, SIGKILL);
        }
        for (const fs::path& path : state.paths) {
            remove_tree(path);
        }
        // The last words may block on a full pipe, and a further signal must end that.
        sigdelset(&signals, SIGHUP);
        pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
        std::_Exit(last_words());
    }
}

}  // namespace

void catch_interrupts(std::function<int()> last_words) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    // Not under nohup.
    struct sigaction inherited{};
    if (sigaction(SIGHUP, nullptr, &inherited) == 0 && inherited.sa_handler != SIG_IGN) {
        sigaddset(&signals, SIGHUP);
    }
    pthread_sigmask(SIG_BLOCK, &signals, nullptr);
    interrupts().are_caught = true;
    std::thread(answer_interrupts, signals, std::move(last_words)).detach();
}

InterruptListener::InterruptListener(std::function<void()> handler) {
    const std::scoped_lock lock(interrupts().mutex);
    interrupts().listener = std::move(handler);
}

InterruptListener::~InterruptListener() {
    const std::scoped_lock lock(interrupts().mutex);
    interrupts().listener = nullptr;
}

Leftovers::Leftovers() : m_lock(interrupts().mutex, std::defer_lock) {
    if (interrupts().are_caught) {
        m_lock.lock();
    }
}

void Leftovers::add(const fs::path& path) {
    if (m_lock) {
        interrupts().paths.insert(path);
    }
}

void Leftovers::add(pid_t group) {
    if (m_lock) {
        interrupts().groups.insert(group);
    }
}

void Leftovers::forget(const fs::path& path) {
    if (m_lock) {
        interrupts().paths.erase(path);
    }
}

void Leftovers::forget(pid_t group) {
    if (m_lock) {
        interrupts().groups.erase(group);
    }
}

}  // namespace kernelpad
