#pragma once

#include <chrono>
#include <list>
#include <optional>
#include <string>
#include <vector>

#include "runner/system/core_marks.hpp"

namespace kernelpad {

// Under a timed lease, every build that could take one of the holder's cores is paused.
enum class DeviceUse { untimed, timed };

// While a job holds this lease, no other job that has the same lock folder uses its devices, or the CPU if it has none.
// Threads and processes get it in the order in which they asked.
//
// A thread that holds a lease gets another on the same devices at once, for any job. It must release both itself, and
// must not wait meanwhile for a thread that builds another job or wants the lease.
class DeviceLease {
public:
    // Waits for the lease, or until the job is cancelled.
    DeviceLease(JobDevice& device, DeviceUse use);
    DeviceLease(const DeviceLease&) = delete;
    DeviceLease& operator=(const DeviceLease&) = delete;
    ~DeviceLease();

    [[nodiscard]] static bool is_held_by_this_thread();

private:
    void queue_for_locks();
    void wait_for_builds_to_pause() const;

    JobDevice& m_device;
    // These are the locks that the thread did not hold already.
    std::vector<std::string> m_names;
    std::list<LockFile> m_files;
    std::optional<CoreMarks> m_timing;
    // Only a thread's outermost lease has this.
    std::optional<std::chrono::steady_clock::time_point> m_taken_at;
};

// Returns how long this process has held leases, without those that it holds now.
[[nodiscard]] double leased_seconds();
// Returns how long the calling thread has waited for leases.
[[nodiscard]] std::chrono::steady_clock::duration lease_wait_time();

// Call this after each short sleep in which another job was in the way. The launcher of a local run does not count that
// time against the run's time-out.
void note_hold_up(std::chrono::steady_clock::time_point since);

}  // namespace kernelpad
