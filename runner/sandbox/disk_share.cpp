#include "runner/sandbox/disk_share.hpp"

#include <map>
#include <mutex>
#include <optional>

#include "runner/sandbox/watchdog.hpp"

namespace kernelpad {
namespace {

struct SharedFolders {
    std::mutex mutex;
    // Variants take turns, so a folder's size holds until its variant starts another command.
    std::map<fs::path, std::optional<std::uint64_t>> sizes;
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
}

std::uint64_t DiskShare::used_by_others() const {
    const std::scoped_lock lock(shared_folders().mutex);
    std::uint64_t bytes = 0;
    for (auto& [folder, size] : shared_folders().sizes) {
        if (folder == m_folder) {
            size.reset();
        } else {
            size = size ? *size : bytes_in_folder(folder);
            bytes += *size;
        }
    }
    return bytes;
}

}  // namespace kernelpad
