#include "runner/system/device_lease.hpp"

#include <array>
#include <cerrno>
#include <map>
#include <thread>

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/environment.hpp"
#include "common/base/error.hpp"
#include "common/text/text.hpp"
#include "runner/system/cancellation.hpp"
#include "runner/system/progress.hpp"

namespace kernelpad {
namespace {

// The lock is polled, since a blocking flock() would not notice a cancellation.
constexpr std::chrono::milliseconds k_lease_poll{20};

// Maps the name of each lock to its device. Locks are named by PCI address, since a device's number depends on which
// are visible. They are sorted, so that all jobs take them in one order.
std::map<std::string, std::string> devices_to_lock(const Gpus& gpus) {
    std::map<std::string, std::string> devices;
    for (const GpuDevice& device : gpus.devices) {
        devices.emplace("gpu-" + replace_all(to_lower(device.pci_address), "/", "_"), device.name);
    }
    if (devices.empty()) {
        devices.emplace("cpu", "CPU");
    }
    return devices;
}

}  // namespace

DeviceLease::DeviceLease(const Gpus& gpus, Waiting waiting) : m_waiting(waiting) {
    fs::path folder;
    try {
        // The host's name is part of the path, since machines may share a home folder.
        std::array<char, 256> host{};
        gethostname(host.data(), host.size() - 1);
        folder = state_folder() / "turns" / host.data();
        create_folders(folder);
    } catch (const Error&) {
        return;
    }
    for (const auto& [key, name] : devices_to_lock(gpus)) {
        // The job that is next in line holds this lock, so that the last holder cannot take the lease again ahead of
        // it.
        const Descriptor next = lock(folder / (key + ".next"), name);
        m_locks.push_back(lock(folder / key, name));
    }
}

DeviceLease::~DeviceLease() {
    // Closing the descriptor would not release the lock while a forked process has it too.
    for (const Descriptor& held : m_locks) {
        flock(held.get(), LOCK_UN);
    }
}

Descriptor DeviceLease::lock(const fs::path& file, std::string_view device) {
    Descriptor held(open(file.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR));
    while (held && flock(held.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK && !cancellation_requested()) {
        if (std::exchange(m_waiting, Waiting::silent) == Waiting::announced) {
            log_progress(fmt::format("waiting for the {}: another job is being timed on it", device));
        }
        std::this_thread::sleep_for(k_lease_poll);
    }
    return held;
}

}  // namespace kernelpad
