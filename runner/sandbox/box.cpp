#include "runner/sandbox/box.hpp"

#include <algorithm>
#include <cerrno>
#include <vector>

#include <fcntl.h>
#include <unistd.h>

#include "common/base/limits.hpp"

namespace kernelpad {
namespace {

constexpr std::uint64_t k_max_copied_bytes = 4 * k_mib;
// A compiler removes its temporary files as it fails, so a disk that was full has some room again.
constexpr std::uint64_t k_least_free_bytes = 64 * k_mib;

}  // namespace

Box::Box(fs::path root) : m_root(std::move(root)) {
    for (const fs::path& folder : {work(), home(), tmp(), copies()}) {
        fs::create_directories(folder);
    }
}

void Box::clear(const std::set<fs::path>& mount_points) const {
    std::vector<fs::path> folders{work(), home(), tmp()};
    std::ranges::copy(fs::directory_iterator(copies()), std::back_inserter(folders));
    for (const fs::path& folder : folders) {
        if (!fs::is_directory(fs::symlink_status(folder))) {
            remove_tree(folder);
            fs::create_directory(folder);
        }
        fs::permissions(folder, fs::perms::all & ~(fs::perms::group_write | fs::perms::others_write));
        for (const fs::path& entry : fs::directory_iterator(folder)) {
            if (folder != tmp() || !mount_points.contains("/tmp" / entry.filename())) {
                remove_tree(entry);
            }
        }
    }
}

bool is_plain_file(const fs::path& path) {
    std::error_code missing;
    return fs::is_regular_file(fs::symlink_status(path, missing));
}

void copy_untrusted(const fs::path& from, const fs::path& to, const fs::path& originals) {
    std::error_code skipped;
    const fs::file_status status = fs::symlink_status(from, skipped);
    if (fs::is_directory(status)) {
        // The destination may have come from a sandbox too, so a symlink there is not followed.
        if (!fs::is_directory(fs::symlink_status(to, skipped)) && !fs::create_directory(to, skipped)) {
            return;
        }
        for (fs::directory_iterator entry(from, skipped), end; entry != end; entry.increment(skipped)) {
            const fs::path name = entry->path().filename();
            copy_untrusted(entry->path(), to / name, originals.empty() ? originals : originals / name);
        }
    } else if (fs::exists(fs::symlink_status(to, skipped))) {
        return;
    } else if (fs::is_symlink(status)) {
        fs::copy_symlink(from, to, skipped);
    } else if (!originals.empty() && fs::is_regular_file(status) && fs::file_size(from, skipped) > k_max_copied_bytes) {
        fs::create_symlink(originals, to, skipped);
    } else if (fs::is_regular_file(status) && fs::copy_file(from, to, skipped)) {
        // The copy belongs to the runner's user, so it must not keep a set-user-ID bit.
        fs::permissions(to, status.permissions() & fs::perms::all, skipped);
        fs::last_write_time(to, fs::last_write_time(from, skipped), skipped);
    }
}

bool is_disk_full(const fs::path& folder) {
    const fs::path path = folder / "room";
    const Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR));
    const int trouble = file ? posix_fallocate(file.get(), 0, k_least_free_bytes) : errno;
    unlink(path.c_str());
    return trouble == ENOSPC || trouble == EDQUOT;
}

}  // namespace kernelpad
