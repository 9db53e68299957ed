#include "runner/sandbox/preload/move_by_copy.hpp"

#include <array>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstring>

#include <dirent.h>
#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

// The calls made here go through private_paths.cpp like any others, so paths are redirected as usual.
namespace kernelpad {
namespace {

using Path = std::array<char, PATH_MAX>;

// Returns the path of `name` in the folder that holds `path`.
Path beside(const char* path, const char* name) {
    std::size_t length = std::strlen(path);
    while (length > 0 && path[length - 1] == '/') {
        --length;
    }
    while (length > 0 && path[length - 1] != '/') {
        --length;
    }
    Path sibling{};
    std::snprintf(sibling.data(), sibling.size(), "%.*s%s", static_cast<int>(length), path, name);
    return sibling;
}

Path temporary_beside(const char* path, const char* purpose) {
    std::array<char, 64> name{};
    std::snprintf(name.data(), name.size(), ".kernelpad-%s-%d", purpose, gettid());
    return beside(path, name.data());
}

// Calls `action` with the descriptor of a folder and each name in it, until one call returns false.
template <typename Action>
bool for_each_entry(int parent, const char* name, Action action) {
    const int folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR* listing = folder >= 0 ? fdopendir(folder) : nullptr;
    if (listing == nullptr) {
        return false;
    }
    bool succeeded = true;
    while (const dirent* entry = succeeded ? readdir(listing) : nullptr) {
        if (std::strcmp(entry->d_name, ".") != 0 && std::strcmp(entry->d_name, "..") != 0) {
            succeeded = action(folder, entry->d_name);
        }
    }
    closedir(listing);
    return succeeded;
}

// Keeps errno, since it also cleans up after a failure.
bool remove_entry(int folder, const char* name) {
    const int cause = errno;
    const bool removed = unlinkat(folder, name, 0) == 0 ||
                         (for_each_entry(folder, name, remove_entry) && unlinkat(folder, name, AT_REMOVEDIR) == 0);
    errno = cause;
    return removed;
}

bool copy_file(int from_folder, const char* from, int to_folder, const char* to, mode_t mode) {
    const int source = openat(from_folder, from, O_RDONLY | O_CLOEXEC);
    if (source < 0) {
        return false;
    }
    const int copy = openat(to_folder, to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    ssize_t sent = -1;
    if (copy >= 0) {
        while ((sent = TEMP_FAILURE_RETRY(sendfile(copy, source, nullptr, INT_MAX))) > 0) {
        }
        close(copy);
    }
    close(source);
    return sent == 0;
}

bool copy_symlink(int from_folder, const char* from, int to_folder, const char* to) {
    Path target{};
    return readlinkat(from_folder, from, target.data(), target.size() - 1) > 0 &&
           symlinkat(target.data(), to_folder, to) == 0;
}

// Keeps modes and times, which build tools go by.
bool copy_entry(int from_folder, const char* from, int to_folder, const char* to) {
    struct stat status{};
    if (fstatat(from_folder, from, &status, AT_SYMLINK_NOFOLLOW) != 0) {
        return false;
    }
    const mode_t mode = status.st_mode & ACCESSPERMS;
    bool copied = false;
    if (S_ISREG(status.st_mode)) {
        copied = copy_file(from_folder, from, to_folder, to, mode);
    } else if (S_ISLNK(status.st_mode)) {
        copied = copy_symlink(from_folder, from, to_folder, to);
    } else if (!S_ISDIR(status.st_mode)) {
        errno = EXDEV;
    } else if (mkdirat(to_folder, to, mode | S_IRWXU) == 0) {
        const int copy = openat(to_folder, to, O_PATH | O_CLOEXEC);
        if (copy < 0) {
            return false;
        }
        copied = for_each_entry(from_folder, from,
                                [&](int folder, const char* name) { return copy_entry(folder, name, copy, name); });
        close(copy);
    }
    const std::array times{status.st_atim, status.st_mtim};
    return copied && utimensat(to_folder, to, times.data(), AT_SYMLINK_NOFOLLOW) == 0;
}

// Tells Landlock's EXDEV from a true one. A call within one folder is never Landlock's, which also ends the recursion.
bool was_refused_by_landlock(int answer, int from_folder, const char* from, int to_folder, const char* to) {
    if (answer == 0 || errno != EXDEV) {
        return false;
    }
    struct stat source{};
    struct stat destination{};
    const bool found = fstatat(from_folder, beside(from, ".").data(), &source, 0) == 0 &&
                       fstatat(to_folder, beside(to, ".").data(), &destination, 0) == 0;
    errno = EXDEV;
    return found && source.st_dev == destination.st_dev && source.st_ino != destination.st_ino;
}

}  // namespace

int rename_if_refused(int answer, int from_folder, const char* from, int to_folder, const char* to, unsigned flags) {
    if ((flags & ~RENAME_NOREPLACE) != 0 || !was_refused_by_landlock(answer, from_folder, from, to_folder, to)) {
        return answer;
    }
    // The source is set aside first. That fails if it may not be removed, and only one of two racing callers gets it.
    const Path source = temporary_beside(from, "from");
    if (renameat(from_folder, from, from_folder, source.data()) != 0) {
        return -1;
    }
    const Path copy = temporary_beside(to, "to");
    if (copy_entry(from_folder, source.data(), to_folder, copy.data()) &&
        renameat2(to_folder, copy.data(), to_folder, to, flags) == 0) {
        remove_entry(from_folder, source.data());
        return 0;
    }
    const int cause = errno;
    remove_entry(to_folder, copy.data());
    renameat(from_folder, source.data(), from_folder, from);
    errno = cause;
    return -1;
}

int link_if_refused(int answer, int from_folder, const char* from, int to_folder, const char* to) {
    if (!was_refused_by_landlock(answer, from_folder, from, to_folder, to)) {
        return answer;
    }
    const Path copy = temporary_beside(to, "to");
    const bool linked =
        copy_entry(from_folder, from, to_folder, copy.data()) && linkat(to_folder, copy.data(), to_folder, to, 0) == 0;
    remove_entry(to_folder, copy.data());
    return linked ? 0 : -1;
}

}  // namespace kernelpad
