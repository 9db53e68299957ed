// Without namespaces a sandbox cannot mount a /tmp of its own. This library is preloaded there, and sends the C
// library's calls on such paths to the sandbox's folders. It guards nothing: a program that goes around it is refused
// by Landlock. It also makes up for harmless calls that Landlock or seccomp has to refuse.
//
// KERNELPAD_REDIRECTS holds pairs of lines: a folder as the command names it, and the one that stands for it.

#include <array>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <initializer_list>

#include <dlfcn.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include "runner/sandbox/preload/move_by_copy.hpp"

namespace {

using Path = std::array<char, PATH_MAX>;
// Every function here takes at most six integers or pointers, which travel in the same registers whatever their type.
using Word = long;
using Function = Word (*)(Word, Word, Word, Word, Word, Word);

bool is_named(const char* variable, const char* other) {
    return std::strncmp(variable, other, std::strcspn(other, "=") + 1) == 0;
}

// Returns the two variables that bring this library into a program, each as NAME=VALUE or null.
std::array<const char*, 2>& own_variables() {
    static std::array<const char*, 2> variables = [] {
        std::array<const char*, 2> found{};
        for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
            found[0] = is_named(*entry, "KERNELPAD_REDIRECTS=") ? strdup(*entry) : found[0];
            found[1] = is_named(*entry, "LD_PRELOAD=") ? strdup(*entry) : found[1];
        }
        return found;
    }();
    return variables;
}

// The variables are read at once, before the program can change them.
[[gnu::constructor]] void read_variables() {
    own_variables();
}

const char* redirects() {
    return own_variables()[0] != nullptr ? std::strchr(own_variables()[0], '=') + 1 : "";
}

// Removes ".", ".." and doubled slashes. `path` must be absolute and fit into `normal`.
void normalise(const char* path, Path& normal) {
    std::size_t size = 0;
    for (std::size_t length = 0; *(path += std::strspn(path, "/")) != '\0'; path += length) {
        length = std::strcspn(path, "/");
        if (length == 2 && std::strncmp(path, "..", 2) == 0) {
            const void* slash = memrchr(normal.data(), '/', size);
            size = slash != nullptr ? static_cast<const char*>(slash) - normal.data() : 0;
        } else if (length != 1 || *path != '.') {
            normal[size] = '/';
            std::memcpy(&normal[size + 1], path, length);
            size += length + 1;
        }
    }
    normal[size] = '\0';
}

// Returns the real path if `path` lies in a redirected folder, and otherwise `path`. The innermost such folder counts.
// The answer is valid until `slot` is used again.
const char* redirected(const char* path, int slot = 0) {
    thread_local std::array<Path, 3> buffers;
    if (path == nullptr || *path != '/' || std::strlen(path) >= PATH_MAX) {
        return path;
    }
    Path& normal = buffers.back();
    normalise(path, normal);
    const char* target = nullptr;
    int matched = 0;
    int target_length = 0;
    for (const char* from = redirects(); *from != '\0';) {
        const char* to = std::strchr(from, '\n') + 1;
        const char* next = std::strchr(to, '\n') + 1;
        const auto length = static_cast<int>(to - from - 1);
        if (length > matched && std::strncmp(normal.data(), from, length) == 0 &&
            (normal[length] == '/' || normal[length] == '\0')) {
            matched = length;
            target = std::strncmp(from, to, length + 1) == 0 ? nullptr : to;
            target_length = static_cast<int>(next - to - 1);
        }
        from = next;
    }
    char* answer = buffers[slot].data();
    const bool fits = target != nullptr &&
                      std::snprintf(answer, PATH_MAX, "%.*s%s", target_length, target, &normal[matched]) < PATH_MAX;
    return fits ? answer : path;
}

Function next_function(const char* name) {
    void* function = dlsym(RTLD_NEXT, name);
    // Programs that were built for an old glibc call names such as __xstat, which dlsym no longer finds.
    for (const char* version : {"GLIBC_2.2.5", "GLIBC_2.4", "GLIBC_2.17"}) {
        function = function != nullptr ? function : dlvsym(RTLD_NEXT, name, version);
    }
    return reinterpret_cast<Function>(function);
}

// NOLINTBEGIN(performance-no-int-to-ptr)
Word path_argument(Word argument, int slot = 0) {
    return reinterpret_cast<Word>(redirected(reinterpret_cast<const char*>(argument), slot));
}

// The CUDA driver fails to start if it cannot write a thread's name to /proc, which Landlock may have to keep
// read-only. The name then goes to /dev/null.
Word path_to_open(Word argument, bool writes) {
    const auto* path = reinterpret_cast<const char*>(argument);
    if (!writes || path == nullptr || fnmatch("/proc/*/comm", path, 0) != 0) {
        return path_argument(argument);
    }
    const auto file = static_cast<int>(syscall(SYS_openat, AT_FDCWD, path, O_WRONLY | O_CLOEXEC));
    if (file >= 0) {
        close(file);
    }
    return file < 0 && errno == EACCES ? reinterpret_cast<Word>("/dev/null") : argument;
}

bool flags_write(Word flags) {
    return (flags & O_ACCMODE) != O_RDONLY;
}

bool mode_writes(Word mode) {
    return std::strpbrk(reinterpret_cast<const char*>(mode), "wa+") != nullptr;
}

Word finish_rename(Word answer, Word from_folder, Word from, Word to_folder, Word to, Word flags = 0) {
    return kernelpad::rename_if_refused(static_cast<int>(answer), static_cast<int>(from_folder),
                                        reinterpret_cast<const char*>(from), static_cast<int>(to_folder),
                                        reinterpret_cast<const char*>(to), static_cast<unsigned>(flags));
}

Word finish_link(Word answer, Word from_folder, Word from, Word to_folder, Word to) {
    return kernelpad::link_if_refused(static_cast<int>(answer), static_cast<int>(from_folder),
                                      reinterpret_cast<const char*>(from), static_cast<int>(to_folder),
                                      reinterpret_cast<const char*>(to));
}

// A program that is started with variables of its own gets ours too.
Word with_own_variables(Word given) {
    thread_local std::array<const char*, 1024> entries;
    std::array<const char*, 2> missing = own_variables();
    std::size_t count = 0;
    for (const auto* entry = reinterpret_cast<const char* const*>(given); entry != nullptr && *entry != nullptr;
         ++entry) {
        if (count + missing.size() + 1 == entries.size()) {
            return given;
        }
        entries[count++] = *entry;
        for (const char*& ours : missing) {
            ours = ours != nullptr && is_named(*entry, ours) ? nullptr : ours;
        }
    }
    for (const char* ours : missing) {
        entries[count] = ours;
        count += ours != nullptr ? 1 : 0;
    }
    entries[count] = nullptr;
    return reinterpret_cast<Word>(entries.data());
}

// Where seccomp has made chmod do nothing, a file can become a program only by being written anew.
Word make_executable(Word answer, Word folder, Word path, Word mode) {
    const auto at = static_cast<int>(folder);
    const auto* name = reinterpret_cast<const char*>(path);
    struct stat status{};
    if (static_cast<int>(answer) != 0 || (mode & S_IXUSR) == 0 ||
        fstatat(at, name, &status, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISREG(status.st_mode) ||
        (status.st_mode & S_IXUSR) != 0) {
        return answer;
    }
    const int old = openat(at, name, O_RDONLY | O_CLOEXEC);
    if (old >= 0 && unlinkat(at, name, 0) == 0) {
        const int fresh = openat(at, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, static_cast<mode_t>(mode));
        while (sendfile(fresh, old, nullptr, INT_MAX) > 0) {
        }
        close(fresh);
    }
    close(old);
    return 0;
}

// mkstemp and its kin write the name that they chose into their argument.
Word make_temporary(Function next, Word a, Word b, Word c) {
    auto* pattern = reinterpret_cast<char*>(a);
    const char* real = redirected(pattern);
    const Word answer = next(reinterpret_cast<Word>(real), b, c, 0, 0, 0);
    if (real != pattern) {
        std::strcpy(std::strrchr(pattern, '/'), std::strrchr(real, '/'));  // NOLINT(*strcpy): they are equally long.
    }
    return answer == reinterpret_cast<Word>(real) ? a : answer;
}

// access() knows nothing of Landlock, so a write is tried.
Word check_access(Word answer, Word folder, Word path, Word mode) {
    struct stat status{};
    const auto* name = reinterpret_cast<const char*>(path);
    if (static_cast<int>(answer) != 0 || (mode & W_OK) == 0 ||
        fstatat(static_cast<int>(folder), name, &status, 0) != 0 ||
        !(S_ISDIR(status.st_mode) || S_ISREG(status.st_mode))) {
        return answer;
    }
    const int flags = O_WRONLY | O_CLOEXEC | (S_ISDIR(status.st_mode) ? O_TMPFILE : 0);
    const int file = openat(static_cast<int>(folder), name, flags, 0);
    if (file >= 0) {
        close(file);
    }
    return file < 0 && errno == EACCES ? -1 : 0;
}

Word use_address(Function next, Word socket, Word address, Word size) {
    sockaddr_un named{};
    if (address != 0 && static_cast<socklen_t>(size) < sizeof named) {
        std::memcpy(&named, reinterpret_cast<const void*>(address), static_cast<socklen_t>(size));
    } else if (address != 0 && static_cast<socklen_t>(size) == sizeof named) {
        std::memcpy(&named, reinterpret_cast<const void*>(address), sizeof named - 1);
    }
    const char* real = named.sun_family == AF_UNIX ? redirected(named.sun_path) : named.sun_path;
    if (real == named.sun_path || std::strlen(real) >= sizeof named.sun_path) {
        return next(socket, address, size, 0, 0, 0);
    }
    std::memcpy(named.sun_path, real, std::strlen(real) + 1);
    return next(socket, reinterpret_cast<Word>(&named), sizeof named, 0, 0, 0);
}

const char* shared_memory_path(const char* prefix, Word name) {
    thread_local Path path;
    const auto* text = reinterpret_cast<const char*>(name);
    std::snprintf(path.data(), path.size(), "/dev/shm/%s%s", prefix, text + std::strspn(text, "/"));
    return path.data();
}

FILE* open_temporary_stream() {
    const int file = open("/tmp", O_TMPFILE | O_RDWR, S_IRUSR | S_IWUSR);
    return file >= 0 ? fdopen(file, "w+") : nullptr;
}

// sem_open() opens its file without going through open().
Word open_semaphore(Word name, int flags, mode_t mode, unsigned value) {
    const char* path = shared_memory_path("sem.", name);
    int file = (flags & O_CREAT) != 0 ? open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode) : -1;
    if (sem_t initial; file >= 0 && (sem_init(&initial, 1, value) != 0 || write(file, &initial, sizeof initial) < 0)) {
        close(file);
        return 0;
    }
    if (file < 0 && (flags & (O_CREAT | O_EXCL)) != (O_CREAT | O_EXCL)) {
        file = open(path, O_RDWR | O_CLOEXEC);
    }
    if (file < 0) {
        return 0;
    }
    void* semaphore = mmap(nullptr, sizeof(sem_t), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    return semaphore == MAP_FAILED ? 0 : reinterpret_cast<Word>(semaphore);
}

}  // namespace

// Defines the C function `name` as `answer`, in which `next` is the C library's own and a to f are the arguments.
// Where that is a plain call it is a jump, so dlopen still sees who called it.
#define INTERPOSE(name, answer)                                                                           \
    [[gnu::visibility("default")]] Word interposed_##name(Word, Word, Word, Word, Word, Word) asm(#name); \
    Word interposed_##name([[maybe_unused]] Word a, [[maybe_unused]] Word b, [[maybe_unused]] Word c,     \
                           [[maybe_unused]] Word d, [[maybe_unused]] Word e, [[maybe_unused]] Word f) {   \
        [[maybe_unused]] static const Function next = next_function(#name);                               \
        return answer;                                                                                    \
    }
#define PATH_1ST(name) INTERPOSE(name, next(path_argument(a), b, c, d, e, f))
#define PATH_2ND(name) INTERPOSE(name, next(a, path_argument(b), c, d, e, f))
#define PATH_3RD(name) INTERPOSE(name, next(a, b, path_argument(c), d, e, f))
#define OPEN(name) INTERPOSE(name, next(path_to_open(a, flags_write(b)), b, c, d, e, f))
#define OPEN_AT(name) INTERPOSE(name, next(a, path_to_open(b, flags_write(c)), c, d, e, f))
#define OPEN_STREAM(name) INTERPOSE(name, next(path_to_open(a, mode_writes(b)), b, c, d, e, f))
#define NEXT_WITH_PATHS next(path_argument(a), path_argument(b, 1), c, d, e, f)
#define NEXT_WITH_PATHS_AT next(a, path_argument(b), c, path_argument(d, 1), e, f)
#define TEMPORARY(name) INTERPOSE(name, make_temporary(next, a, b, c))
#define ACCESS(name) INTERPOSE(name, check_access(next(path_argument(a), b, c, d, e, f), AT_FDCWD, a, b))

// clang-format off
OPEN(open) OPEN(open64) OPEN(__open_2) OPEN(__open64_2) PATH_1ST(creat) PATH_1ST(creat64)
OPEN_AT(openat) OPEN_AT(openat64) OPEN_AT(__openat_2) OPEN_AT(__openat64_2)
OPEN_STREAM(fopen) OPEN_STREAM(fopen64) PATH_1ST(freopen) PATH_1ST(freopen64) PATH_1ST(opendir) PATH_1ST(scandir)
PATH_1ST(stat) PATH_1ST(stat64) PATH_1ST(lstat) PATH_1ST(lstat64) PATH_2ND(fstatat) PATH_2ND(fstatat64) PATH_2ND(statx)
PATH_2ND(__xstat) PATH_2ND(__xstat64) PATH_2ND(__lxstat) PATH_2ND(__lxstat64) PATH_3RD(__fxstatat) PATH_3RD(__fxstatat64)
PATH_1ST(mkdir) PATH_2ND(mkdirat) PATH_1ST(mkfifo) PATH_1ST(rmdir) PATH_1ST(unlink) PATH_2ND(unlinkat) PATH_1ST(remove)
PATH_1ST(chdir) PATH_1ST(truncate) PATH_1ST(truncate64)
PATH_1ST(chown) PATH_1ST(lchown) PATH_2ND(fchownat) PATH_1ST(lchmod) PATH_1ST(lutimes) PATH_1ST(statfs) PATH_1ST(statfs64)
PATH_1ST(listxattr) PATH_1ST(llistxattr) PATH_1ST(getxattr) PATH_1ST(lgetxattr) PATH_1ST(setxattr) PATH_1ST(lsetxattr)
PATH_1ST(removexattr) PATH_1ST(lremovexattr)
PATH_1ST(utime) PATH_1ST(utimes) PATH_2ND(utimensat) PATH_1ST(readlink) PATH_2ND(readlinkat)
PATH_1ST(realpath) PATH_1ST(__realpath_chk) PATH_1ST(canonicalize_file_name) PATH_1ST(statvfs) PATH_1ST(statvfs64)
PATH_1ST(dlopen) PATH_1ST(execv) PATH_1ST(execvp)
TEMPORARY(mkstemp) TEMPORARY(mkstemp64) TEMPORARY(mkostemp) TEMPORARY(mkostemp64) TEMPORARY(mkstemps)
TEMPORARY(mkstemps64) TEMPORARY(mkdtemp)
ACCESS(access) ACCESS(eaccess) ACCESS(euidaccess)
INTERPOSE(rename, finish_rename(NEXT_WITH_PATHS, AT_FDCWD, a, AT_FDCWD, b))
INTERPOSE(renameat, finish_rename(NEXT_WITH_PATHS_AT, a, b, c, d))
INTERPOSE(renameat2, finish_rename(NEXT_WITH_PATHS_AT, a, b, c, d, e))
INTERPOSE(link, finish_link(NEXT_WITH_PATHS, AT_FDCWD, a, AT_FDCWD, b))
INTERPOSE(linkat, finish_link(NEXT_WITH_PATHS_AT, a, b, c, d))
INTERPOSE(symlink, NEXT_WITH_PATHS)
INTERPOSE(symlinkat, next(path_argument(a), b, path_argument(c, 1), d, e, f))
INTERPOSE(chmod, make_executable(next(path_argument(a), b, c, d, e, f), AT_FDCWD, a, b))
INTERPOSE(fchmodat, make_executable(next(a, path_argument(b), c, d, e, f), a, b, c))
INTERPOSE(execve, next(path_argument(a), b, with_own_variables(c), d, e, f))
INTERPOSE(posix_spawn, next(a, path_argument(b), c, d, e, with_own_variables(f)))
INTERPOSE(posix_spawnp, next(a, path_argument(b), c, d, e, with_own_variables(f)))
INTERPOSE(faccessat, check_access(next(a, path_argument(b), c, d, e, f), a, b, c))
INTERPOSE(bind, use_address(next, a, b, c))
INTERPOSE(connect, use_address(next, a, b, c))
INTERPOSE(tmpfile, reinterpret_cast<Word>(open_temporary_stream()))
INTERPOSE(shm_open, open(shared_memory_path("", a), static_cast<int>(b) | O_NOFOLLOW | O_CLOEXEC, static_cast<mode_t>(c)))
INTERPOSE(shm_unlink, unlink(shared_memory_path("", a)))
INTERPOSE(sem_open, open_semaphore(a, static_cast<int>(b), static_cast<mode_t>(c), static_cast<unsigned>(d)))
INTERPOSE(sem_close, munmap(reinterpret_cast<void*>(a), sizeof(sem_t)))
INTERPOSE(sem_unlink, unlink(shared_memory_path("sem.", a)))
    // clang-format on
    // NOLINTEND(performance-no-int-to-ptr)
