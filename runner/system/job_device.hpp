#pragma once

#include <atomic>
#include <chrono>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "common/job/config.hpp"
#include "runner/system/cores.hpp"
#include "runner/system/gpu.hpp"
#include "runner/system/runner_settings.hpp"

namespace kernelpad {

// Says which device one job uses, and which cores. Several threads may use it at once, after assign().
class JobDevice {
public:
    // The device is the CPU until assign() is called. `settings` must outlive it.
    explicit JobDevice(const RunnerSettings& settings);

    // Call this once, before anything of the job is started.
    void assign(const Config& config, const Gpus& gpus);
    // Call this instead to describe the machine. That only lists the GPUs, and must not wait for the jobs on them.
    void do_without_lease();

    // Maps the name of each lock to its device. They are sorted, so that all jobs take them in one order.
    [[nodiscard]] const std::map<std::string, std::string>& locks() const { return m_locks; }
    [[nodiscard]] const fs::path& lock_folder() const { return m_lock_folder; }
    // A line between a private job's stages would tell how long they took.
    [[nodiscard]] bool announces_waiting() const { return m_announces_waiting; }
    [[nodiscard]] bool is_held() const { return m_leases > 0; }

    // If this is false, the job has every core both for its builds and under the lease.
    [[nodiscard]] bool halves_cores() const { return m_halves.has_value(); }
    // Returns the CPUs for a command that starts now, or none if it may have them all.
    [[nodiscard]] Cpus cpus() const;

    // Reads a clock that stands still while the job's build is paused. Time-outs go by it.
    [[nodiscard]] std::chrono::steady_clock::time_point now() const;
    // Calls of these two come in pairs, which may overlap.
    void stop_clock();
    void restart_clock();

private:
    friend class DeviceLease;

    const RunnerSettings& m_settings;
    fs::path m_lock_folder;
    std::map<std::string, std::string> m_locks{{"cpu", "CPU"}};
    std::optional<CoreHalves> m_halves;
    bool m_announces_waiting = true;
    std::atomic<int> m_leases = 0;

    mutable std::mutex m_clock_mutex;
    int m_stops = 0;
    std::chrono::steady_clock::time_point m_stopped_at;
    std::chrono::steady_clock::duration m_stopped_for{};
};

}  // namespace kernelpad
