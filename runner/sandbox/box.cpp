#include "runner/sandbox/box.hpp"

namespace kernelpad {

Box::Box(fs::path root) : m_root(std::move(root)) {
    for (const fs::path& folder : {work(), home(), tmp()}) {
        fs::create_directories(folder);
    }
}

bool is_plain_file(const fs::path& path) {
    std::error_code missing;
    return fs::is_regular_file(fs::symlink_status(path, missing));
}

void copy_untrusted(const fs::path& from, const fs::path& to) {
    std::error_code skipped;
    const fs::file_status status = fs::symlink_status(from, skipped);
    if (fs::is_directory(status)) {
        fs::create_directory(to, skipped);
        for (fs::directory_iterator entry(from, skipped), end; entry != end; entry.increment(skipped)) {
            copy_untrusted(entry->path(), to / entry->path().filename());
        }
    } else if (fs::is_symlink(status)) {
        fs::copy_symlink(from, to, skipped);
    } else if (fs::is_regular_file(status) && fs::copy_file(from, to, skipped)) {
        // A copy of a set-user-ID file would be the runner's.
        fs::permissions(to, status.permissions() & fs::perms::all, skipped);
        fs::last_write_time(to, fs::last_write_time(from, skipped), skipped);
    }
}

}  // namespace kernelpad
