#include "runner/audit/freezer.hpp"

#include <algorithm>
#include <csignal>
#include <ctime>
#include <ranges>
#include <thread>
#include <utility>

#include <fmt/format.h>
#include <unistd.h>

#include "common/text/text.hpp"
#include "runner/sandbox/processes.hpp"
#include "runner/start/fork_server.hpp"
#include "runner/system/kernel_files.hpp"

namespace kernelpad {
namespace {

constexpr std::chrono::milliseconds k_longest_freeze{500};

char state_of_thread(pid_t pid, pid_t thread) {
    // The process chooses its own name, which stands in parentheses before the state.
    const std::string stat = read_kernel_file(fmt::format("/proc/{}/task/{}/stat", pid, thread));
    const std::size_t name_end = stat.rfind(") ");
    return name_end == std::string::npos ? '?' : stat[name_end + 2];
}

bool has_stopped(pid_t pid) {
    const std::vector<int> threads = numbered_entries(fmt::format("/proc/{}/task", pid));
    return !threads.empty() && std::ranges::all_of(threads, [&](pid_t thread) {
        const char state = state_of_thread(pid, thread);
        return state == 'T' || state == 'Z';
    });
}

std::optional<std::chrono::nanoseconds> cpu_time_of(pid_t pid) {
    clockid_t clock{};
    timespec time{};
    if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &time) != 0) {
        return std::nullopt;
    }
    return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

}  // namespace

pid_t subreaper_of(pid_t member, Isolation isolation) {
    const std::vector<ProcessInfo> all = living_descendants();
    std::vector<pid_t> ancestry;
    for (auto one = std::ranges::find(all, member, &ProcessInfo::pid); one != all.end();
         one = std::ranges::find(all, one->parent, &ProcessInfo::pid)) {
        ancestry.insert(ancestry.begin(), one->pid);
    }
    // Only bwrap comes between the supervisor and the runner.
    const std::size_t depth = isolation == Isolation::bubblewrap ? 1 : 0;
    if (ancestry.size() <= depth + 1) {
        return 0;
    }
    // Thawing a fork server too would add some tens of microseconds to each round.
    const pid_t below = ancestry[depth + 1];
    const bool is_fork_server =
        below != member && contains(read_kernel_file(fmt::format("/proc/{}/cmdline", below)), k_fork_server_script);
    return is_fork_server ? below : ancestry[depth];
}

std::vector<pid_t> Freezer::list_members() const {
    std::vector<pid_t> members;
    for (const ProcessInfo& process : living_descendants()) {
        if (process.parent == m_ancestor || std::ranges::count(members, process.parent) > 0) {
            members.push_back(process.pid);
        }
    }
    return members;
}

// A process may have ended since it was listed, and a stranger may have its id by now.
bool Freezer::is_member(pid_t pid) const {
    const std::string status = read_kernel_file(fmt::format("/proc/{}/status", pid));
    const auto parent = static_cast<pid_t>(kernel_number(status, "PPid").value_or(0));
    return parent == m_ancestor || std::ranges::count(m_members, parent) > 0;
}

bool Freezer::freeze() {
    m_baseline.reset();
    m_is_frozen = true;
    const auto deadline = std::chrono::steady_clock::now() + k_longest_freeze;
    while (m_ancestor != 0 && std::chrono::steady_clock::now() < deadline) {
        // Listing the processes is slow, so those of the last listing are stopped first.
        for (const pid_t pid : m_members) {
            if (is_member(pid)) {
                kill(pid, SIGSTOP);
            }
        }
        std::this_thread::sleep_for(std::chrono::microseconds(100));
        const bool were_stopped = std::ranges::all_of(m_members, has_stopped);
        const std::vector<int> before = numbered_entries("/proc");
        const std::vector<pid_t> members = list_members();
        // A process that keeps forking and exiting could slip through a listing, but it would change the list of all.
        if (were_stopped && members == m_members && before == numbered_entries("/proc")) {
            m_baseline.emplace();
            for (const pid_t pid : members) {
                m_baseline->emplace(pid, cpu_time_of(pid).value_or(std::chrono::nanoseconds(0)));
            }
            return time_used_while_frozen().has_value();
        }
        m_members = members;
    }
    return false;
}

std::optional<std::chrono::nanoseconds> Freezer::time_used_while_frozen() const {
    if (!m_baseline) {
        return std::nullopt;
    }
    std::chrono::nanoseconds used{};
    for (const auto& [pid, before] : *m_baseline) {
        // SIGCONT wakes all threads at once, so the first one speaks for the others unless it has exited.
        const bool is_stopped = state_of_thread(pid, pid) == 'T' || has_stopped(pid);
        const std::optional<std::chrono::nanoseconds> now = cpu_time_of(pid);
        if (!is_stopped || !now) {
            return std::nullopt;
        }
        used += *now - before;
    }
    return used;
}

void Freezer::thaw() {
    // The player is the youngest, and the clock is running for it.
    if (std::exchange(m_is_frozen, false)) {
        std::ranges::for_each(m_members | std::views::reverse, [](pid_t pid) { kill(pid, SIGCONT); });
    }
    m_baseline.reset();
}

}  // namespace kernelpad
