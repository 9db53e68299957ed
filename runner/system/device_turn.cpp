#include "runner/system/device_turn.hpp"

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

// A blocking flock() would not hear of a cancellation.
constexpr std::chrono::milliseconds k_turn_poll{20};

// By the name of its lock, so that all jobs take them in one order. A device's number depends on which are visible.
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

DeviceTurn::DeviceTurn(const Gpus& gpus, Waiting waiting) : m_waiting(waiting) {
    fs::path folder;
    try {
        // Machines may share a home folder.
        std::array<char, 256> host{};
        gethostname(host.data(), host.size() - 1);
        folder = state_folder() / "turns" / host.data();
        create_folders(folder);
    } catch (const Error&) {
        return;
    }
    for (const auto& [key, name] : devices_to_lock(gpus)) {
        // Whoever is next holds this, so that a job cannot take turn after turn while another waits.
        const Descriptor next = lock(folder / (key + ".next"), name);
        m_locks.push_back(lock(folder / key, name));
    }
}

DeviceTurn::~DeviceTurn() {
    // Closing would not do while a forked process has the descriptor too.
    for (const Descriptor& held : m_locks) {
        flock(held.get(), LOCK_UN);
    }
}

Descriptor DeviceTurn::lock(const fs::path& file, std::string_view device) {
    Descriptor held(open(file.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR));
    while (held && flock(held.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK && !cancellation_requested()) {
        if (std::exchange(m_waiting, Waiting::silent) == Waiting::announced) {
            log_progress(fmt::format("waiting for the {}: another job is being timed on it", device));
        }
        std::this_thread::sleep_for(k_turn_poll);
    }
    return held;
}

}  // namespace kernelpad
