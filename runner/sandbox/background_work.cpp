#include "runner/sandbox/background_work.hpp"

#include <algorithm>
#include <csignal>
#include <set>

#include <fmt/format.h>
#include <poll.h>

#include "runner/sandbox/processes.hpp"
#include "runner/system/cancellation.hpp"
#include "runner/system/device_lease.hpp"
#include "runner/system/kernel_files.hpp"
#include "runner/system/progress.hpp"

namespace kernelpad {
namespace {

constexpr std::chrono::milliseconds k_background_poll{10};
// A process can widen its affinity or arrange to be continued, so both are imposed again this often.
constexpr std::chrono::milliseconds k_enforcement_interval{500};
constexpr std::chrono::seconds k_unannounced_pause{1};
// Each listing finds the children that were forked during the last.
constexpr int k_most_listings = 8;

// The supervisor is left out, so that it can still end the sandbox. Only bwrap comes between it and the runner.
std::vector<ProcessInfo> confined_processes(pid_t root, Isolation isolation) {
    std::vector<ProcessInfo> processes = living_descendants(root);
    if (isolation == Isolation::bubblewrap) {
        std::erase_if(processes, [root](const ProcessInfo& process) { return process.parent == root; });
    }
    return processes;
}

// Returns false if the supervisor has not started the command yet.
bool stop_processes(pid_t root, Isolation isolation) {
    std::set<pid_t> stopped;
    for (int listing = 0; listing < k_most_listings; ++listing) {
        const std::size_t known = stopped.size();
        for (const ProcessInfo& process : confined_processes(root, isolation)) {
            if (stopped.insert(process.pid).second) {
                kill(process.pid, SIGSTOP);
            }
        }
        if (stopped.size() == known) {
            break;
        }
    }
    return !stopped.empty();
}

void continue_processes(pid_t root, Isolation isolation) {
    for (const ProcessInfo& process : confined_processes(root, isolation)) {
        kill(process.pid, SIGCONT);
    }
}

// Call this after each sleep of a pause.
void note_pause(const JobDevice& device, std::chrono::steady_clock::time_point slept_at) {
    static std::atomic<bool> is_announced = false;
    note_hold_up(slept_at);
    if (device.announces_waiting() && slept_at - device.now() >= k_unannounced_pause && !is_announced.exchange(true)) {
        log_progress("builds wait while another job is being timed on the same cores");
    }
}

}  // namespace

BackgroundWork::BackgroundWork(JobDevice& device, int stop) : m_device(device), m_marks(device) {
    for (pollfd event{stop, POLLIN, 0}; event.revents == 0 && must_pause();) {
        m_marks.withdraw();
        const auto began = std::chrono::steady_clock::now();
        poll(&event, 1, k_background_poll.count());
        note_pause(m_device, began);
    }
}

BackgroundWork::~BackgroundWork() {
    m_end.set_value();
    m_watcher = {};
    if (m_is_paused) {
        m_device.restart_clock();
    }
}

void BackgroundWork::watch(pid_t root, Isolation isolation, Cpus cpus) {
    m_cpus = std::move(cpus);
    m_watcher = std::jthread([this, root, isolation, end = m_end.get_future()] { follow(root, isolation, end); });
}

// The caller withdraws the mark once the processes have been stopped.
bool BackgroundWork::must_pause() {
    // A job that holds the lease may be waiting for this very work.
    const bool is_exempt = m_device.is_held() || cancellation_requested();
    bool is_in_the_way = !is_exempt && m_marks.shares_cores_with(CoreMarks::Activity::timing);
    if (is_exempt) {
        m_marks.withdraw();
    } else if (!is_in_the_way) {
        m_marks.announce(CoreMarks::Activity::building);
        is_in_the_way = m_marks.shares_cores_with(CoreMarks::Activity::timing);
    }
    if (std::exchange(m_is_paused, is_in_the_way) != is_in_the_way) {
        is_in_the_way ? m_device.stop_clock() : m_device.restart_clock();
    }
    return is_in_the_way;
}

void BackgroundWork::follow(pid_t root, Isolation isolation, const std::future<void>& end) {
    auto slept_at = std::chrono::steady_clock::now();
    auto enforced_at = slept_at;
    bool is_stopped = false;
    while (end.wait_for(k_background_poll) == std::future_status::timeout) {
        const bool is_due = must_pause() != is_stopped || slept_at - enforced_at >= k_enforcement_interval;
        if (is_due && m_is_paused) {
            is_stopped = stop_processes(root, isolation);
        } else if (is_due && std::exchange(is_stopped, false)) {
            continue_processes(root, isolation);
        } else if (is_due && !m_cpus.empty()) {
            confine_to_cpus(root, isolation, m_cpus);
        }
        if (m_is_paused) {
            m_marks.withdraw();
            note_pause(m_device, slept_at);
        }
        slept_at = std::chrono::steady_clock::now();
        enforced_at = is_due ? slept_at : enforced_at;
    }
    if (is_stopped) {
        continue_processes(root, isolation);
    }
}

void confine_to_cpus(pid_t root, Isolation isolation, const Cpus& cpus) {
    for (const ProcessInfo& process : confined_processes(root, isolation)) {
        for (const pid_t thread : numbered_entries(fmt::format("/proc/{}/task", process.pid))) {
            if (!std::ranges::includes(cpus, affinity_of(thread))) {
                set_affinity(thread, cpus);
            }
        }
    }
}

}  // namespace kernelpad
