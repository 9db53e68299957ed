#include "runner/system/job_device.hpp"

#include <fmt/format.h>

#include "common/text/text.hpp"
#include "runner/system/kernel_files.hpp"
#include "runner/system/lock_file.hpp"

namespace kernelpad {
namespace {

// In an audit, the referee and the player each keep one CPU busy.
constexpr std::size_t k_least_lease_cpus = 2;

bool can_hold_locks(const fs::path& folder) {
    std::error_code unwritable;
    fs::create_directories(folder, unwritable);
    return LockFile(folder / "cpu").is_open();
}

fs::path find_lock_folder(const RunnerSettings& settings) {
    if (!settings.lease_folder.empty()) {
        if (!can_hold_locks(settings.lease_folder)) {
            throw failure(fmt::format("no file can be made in {}", settings.lease_folder.native()),
                          "let the runner's user write the folder that KERNELPAD_LEASE_FOLDER names");
        }
        return settings.lease_folder;
    }
    // Machines may share a home folder. The containers of one machine have their own host names, but one boot id.
    const std::string boot(trim(read_kernel_file("/proc/sys/kernel/random/boot_id")));
    if (fs::path folder = state_folder() / "turns" / (boot.empty() ? "machine" : boot); can_hold_locks(folder)) {
        return folder;
    }
    // The threads of this process must still take turns.
    static const TempDir own;
    return own.path();
}

}  // namespace

JobDevice::JobDevice(const RunnerSettings& settings)
    : m_settings(settings), m_lock_folder(find_lock_folder(settings)) {}

void JobDevice::assign(const Config& config, const Gpus& gpus) {
    m_announces_waiting = config.mode != Mode::private_;
    const bool is_compiled = row_of(config.lang).is_compiled;
    const bool names_runtime = config.runtime || row_of(config.lang).runtime;
    const Runtime wanted = names_runtime ? required_runtime(config) : m_settings.device;
    // Python can open the GPUs even if the job is meant for the CPU.
    const bool sees_gpus = !gpus.devices.empty() && (!is_compiled || wanted != Runtime::cpu);
    if (sees_gpus) {
        if (!names_runtime || wanted != Runtime::cpu) {
            m_locks.clear();
        }
        // A device's number depends on which are visible, so a lock is named by the PCI address.
        for (const GpuDevice& device : gpus.devices) {
            m_locks.emplace("gpu-" + replace_all(to_lower(device.pci_address), "/", "_"), device.name);
        }
    }

    const std::optional<LeaseCores> chosen = m_settings.lease_cores;
    const bool is_for_gpu = wanted != Runtime::cpu || (!names_runtime && m_settings.has_neighbours);
    if (chosen ? chosen == LeaseCores::half : sees_gpus && is_for_gpu && !config.multi_gpu) {
        m_halves = halve_cores(affinity_of());
    }
    if (!chosen && m_halves && m_halves->for_lease.size() < k_least_lease_cpus) {
        m_halves.reset();
    }
}

void JobDevice::do_without_lease() {
    m_locks.clear();
    ++m_leases;
}

Cpus JobDevice::cpus() const {
    if (!m_halves) {
        return {};
    }
    return is_held() ? m_halves->for_lease : m_halves->for_builds;
}

std::chrono::steady_clock::time_point JobDevice::now() const {
    const std::scoped_lock lock(m_clock_mutex);
    return (m_stops > 0 ? m_stopped_at : std::chrono::steady_clock::now()) - m_stopped_for;
}

void JobDevice::stop_clock() {
    const std::scoped_lock lock(m_clock_mutex);
    if (m_stops++ == 0) {
        m_stopped_at = std::chrono::steady_clock::now();
    }
}

void JobDevice::restart_clock() {
    const std::scoped_lock lock(m_clock_mutex);
    if (--m_stops == 0) {
        m_stopped_for += std::chrono::steady_clock::now() - m_stopped_at;
    }
}

}  // namespace kernelpad
