#include "runner/system/device_lease.hpp"

#include <algorithm>
#include <fstream>
#include <set>
#include <thread>

#include <fmt/format.h>

#include "common/base/environment.hpp"
#include "runner/system/cancellation.hpp"
#include "runner/system/progress.hpp"

namespace kernelpad {
namespace {

using LeaseClock = std::chrono::steady_clock;

// Locks are polled, since a blocking call would not notice a cancellation. Polls get rarer as a wait grows longer.
constexpr LeaseClock::duration k_shortest_lease_poll = std::chrono::milliseconds(1);
constexpr LeaseClock::duration k_longest_lease_poll = std::chrono::milliseconds(10);
constexpr int k_waits_in_a_poll = 20;
constexpr std::chrono::milliseconds k_unannounced_wait{200};
// A build pauses within milliseconds, unless its runner has been suspended.
constexpr std::chrono::seconds k_longest_wait_for_pause{2};
// Only a runner that has been suspended leaves a free lease untaken for this long when it is its turn.
constexpr std::chrono::seconds k_longest_unused_turn{2};

thread_local std::set<std::string> g_held_by_thread;
thread_local LeaseClock::duration g_thread_has_waited{};
std::atomic<int> g_holding_threads = 0;
std::atomic<LeaseClock::rep> g_leased_ticks = 0;

}  // namespace

DeviceLease::DeviceLease(JobDevice& device, DeviceUse use) : m_device(device) {
    const bool is_outermost = !is_held_by_this_thread();
    for (const auto& [name, description] : device.locks()) {
        if (!g_held_by_thread.contains(name)) {
            m_names.push_back(name);
        }
    }
    if (!m_names.empty()) {
        queue_for_locks();
    }
    g_held_by_thread.insert(m_names.begin(), m_names.end());
    ++m_device.m_leases;
    if (is_outermost) {
        ++g_holding_threads;
        m_taken_at = LeaseClock::now();
    }
    if (use == DeviceUse::timed && !cancellation_requested()) {
        m_timing.emplace(device).announce(CoreMarks::Activity::timing);
        wait_for_builds_to_pause();
    }
}

DeviceLease::~DeviceLease() {
    --m_device.m_leases;
    for (const std::string& name : m_names) {
        g_held_by_thread.erase(name);
    }
    if (m_taken_at) {
        --g_holding_threads;
        g_leased_ticks += (LeaseClock::now() - *m_taken_at).count();
    }
}

bool DeviceLease::is_held_by_this_thread() {
    return !g_held_by_thread.empty();
}

// A ticket is a mark at the byte whose number is the time of asking. A job has the same ticket in the queue of each of
// its devices, so no two jobs are each ahead of the other. The tickets make the order fair, and the locks alone
// exclude.
void DeviceLease::queue_for_locks() {
    const LeaseClock::time_point asked = LeaseClock::now();
    const std::int64_t ticket = asked.time_since_epoch().count();
    std::list<LockFile> queues;
    for (const std::string& name : m_names) {
        queues.emplace_back(m_device.lock_folder() / (name + ".queue")).set_mark(ticket);
    }

    bool is_announced = !m_device.announces_waiting();
    const auto sleep_briefly = [&] {
        const LeaseClock::time_point now = LeaseClock::now();
        if (now - asked >= k_unannounced_wait && !std::exchange(is_announced, true)) {
            log_progress(fmt::format("waiting for the {}: another job is using it", m_device.locks().at(m_names[0])));
        }
        std::this_thread::sleep_for(
            std::clamp((now - asked) / k_waits_in_a_poll, k_shortest_lease_poll, k_longest_lease_poll));
        note_hold_up(now);
    };
    const auto has_earlier_ticket = [&](const LockFile& queue) { return queue.has_other_marks(0, ticket); };
    const auto is_free = [&](const std::string& name) { return LockFile(m_device.lock_folder() / name).try_lock(); };

    for (LeaseClock::time_point last_used = asked;
         std::ranges::any_of(queues, has_earlier_ticket) && !cancellation_requested(); sleep_briefly()) {
        if (!std::ranges::all_of(m_names, is_free)) {
            last_used = LeaseClock::now();
        } else if (LeaseClock::now() - last_used >= k_longest_unused_turn) {
            break;
        }
    }
    for (const std::string& name : m_names) {
        const LockFile& file = m_files.emplace_back(m_device.lock_folder() / name);
        while (!file.try_lock() && !cancellation_requested()) {
            sleep_briefly();
        }
    }
    g_thread_has_waited += LeaseClock::now() - asked;
}

void DeviceLease::wait_for_builds_to_pause() const {
    const LeaseClock::time_point deadline = LeaseClock::now() + k_longest_wait_for_pause;
    while (m_timing->shares_cores_with(CoreMarks::Activity::building) && LeaseClock::now() < deadline) {
        std::this_thread::sleep_for(k_shortest_lease_poll);
    }
}

double leased_seconds() {
    return std::chrono::duration<double>(LeaseClock::duration(g_leased_ticks)).count();
}

LeaseClock::duration lease_wait_time() {
    return g_thread_has_waited;
}

void note_hold_up(LeaseClock::time_point since) {
    static const std::optional<std::string> file = get_env("KERNELPAD_INTERNAL_WAIT_FILE");
    static std::mutex mutex;
    static LeaseClock::time_point noted_until;
    static LeaseClock::duration unwritten{};
    // A job that waits for another of this process is not held up.
    if (!file || g_holding_threads > 0) {
        return;
    }
    const std::scoped_lock lock(mutex);
    const LeaseClock::time_point now = LeaseClock::now();
    unwritten += now - std::max(since, std::exchange(noted_until, now));
    // The file grows by a byte for each second, so it is never seen half written.
    for (; unwritten >= std::chrono::seconds(1); unwritten -= std::chrono::seconds(1)) {
        std::ofstream(*file, std::ios::app) << '.';
    }
}

}  // namespace kernelpad
