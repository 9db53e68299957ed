#include "runner/sandbox/disk_share.hpp"

#include <map>
#include <mutex>
#include <optional>
#include <set>

#include "runner/sandbox/watchdog.hpp"

namespace kernelpad {
namespace {

struct SharedFolders {
    std::mutex mutex;
    // Variants take turns, so a folder's size holds until its variant starts another command.
    std::map<fs::path, std::optional<std::uint64_t>> sizes;
    std::set<fs::path> waiting;
};

SharedFolders& shared_folders() {
    static SharedFolders folders;
    return folders;
}

}  // namespace

DiskShare::DiskShare(fs::path folder) : m_folder(std::move(folder)) {
    const std::scoped_lock lock(shared_folders().mutex);
    shared_folders().sizes.try_emplace(m_folder);
}

DiskShare::~DiskShare() {
    const std::scoped_lock lock(shared_folders().mutex);
    shared_folders().sizes.erase(m_folder);
    shared_folders().waiting.erase(m_folder);
}

void DiskShare::set_waiting(const fs::path& folder, bool is_waiting) {
    const std::scoped_lock lock(shared_folders().mutex);
    if (is_waiting) {
        shared_folders().waiting.insert(folder);
    } else {
        shared_folders().waiting.erase(folder);
    }
}

std::uint64_t DiskShare::used_by_others() const {
    const std::scoped_lock lock(shared_folders().mutex);
    std::uint64_t bytes = 0;
    for (auto& [folder, size] : shared_folders().sizes) {
        if (folder == m_folder) {
            size.reset();
        } else if (!shared_folders().waiting.contains(folder) && !shared_folders().waiting.contains(m_folder)) {
            size = size ? *size : bytes_in_folder(folder);
            bytes += *size;
        }
    }
    return bytes;
}

}  // namespace kernelpad
