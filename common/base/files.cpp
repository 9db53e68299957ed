#include "common/base/files.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <tuple>
#include <vector>

#include <dirent.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/crypto.hpp"
#include "common/base/encoding.hpp"
#include "common/base/error.hpp"
#include "common/base/interrupts.hpp"
#include "common/text/text.hpp"
#include "common/text/utf8.hpp"

namespace kernelpad {
namespace {

// Opens a folder for emptying, whatever its permissions. `name` is known to be no symlink.
DIR* open_for_removal(int parent, const char* name) {
    std::ignore = fchmodat(parent, name, S_IRWXU, 0);
    Descriptor folder(openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    return folder ? fdopendir(folder.release()) : nullptr;
}

bool is_dot_entry(std::string_view name) {
    return name == "." || name == "..";
}

// Unlinks the files of top/name and moves its subfolders up into `top`.
void flatten_into(int top, const char* name) {
    DIR* folder = open_for_removal(top, name);
    if (folder == nullptr) {
        return;
    }
    while (const dirent* entry = readdir(folder)) {
        if (!is_dot_entry(entry->d_name) && unlinkat(dirfd(folder), entry->d_name, 0) != 0 && errno == EISDIR) {
            std::ignore = fchmodat(dirfd(folder), entry->d_name, S_IRWXU, 0);
            renameat(dirfd(folder), entry->d_name, top, random_uuid().c_str());
        }
    }
    closedir(folder);
}

}  // namespace

Descriptor& Descriptor::operator=(Descriptor&& other) noexcept {
    if (this != &other) {
        close();
        m_number = other.release();
    }
    return *this;
}

void Descriptor::close() noexcept {
    if (m_number >= 0) {
        ::close(release());
    }
}

TempDir::TempDir(const fs::path& parent) {
    create_folders(parent);
    std::string pattern = fs::absolute(parent / "kernelpad-XXXXXX").string();
    InterruptCleanup cleanup;
    if (mkdtemp(pattern.data()) == nullptr) {
        throw os_failure(fmt::format("create a temporary folder in {}", parent.string()));
    }
    m_path = pattern;
    cleanup.add(m_path);
}

TempDir& TempDir::operator=(TempDir&& other) noexcept {
    std::swap(m_path, other.m_path);
    return *this;
}

TempDir::~TempDir() {
    if (!m_path.empty()) {
        remove_tree(m_path);
        InterruptCleanup().forget(m_path);
    }
}

AtomicFile::AtomicFile(fs::path path)
    : m_path(std::move(path)), m_partial(m_path.parent_path() / fmt::format(".{}.partial", random_uuid())) {
    create_folders(m_path.parent_path());
    InterruptCleanup cleanup;
    m_file = Descriptor(open(m_partial.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
    if (!m_file) {
        throw os_failure(fmt::format("write {}", m_path.string()));
    }
    cleanup.add(m_partial);
}

AtomicFile::~AtomicFile() {
    if (!m_partial.empty()) {
        unlink(m_partial.c_str());
        InterruptCleanup().forget(m_partial);
    }
}

void AtomicFile::write(std::string_view bytes) {
    write_all(m_file.get(), bytes, m_path.native());
}

void AtomicFile::commit() {
    if (::close(m_file.release()) != 0 || rename(m_partial.c_str(), m_path.c_str()) != 0) {
        throw os_failure(fmt::format("write {}", m_path.string()));
    }
    InterruptCleanup().forget(m_partial);
    m_partial.clear();
}

void create_folders(const fs::path& folder) {
    std::error_code code;
    if (!folder.empty() && !fs::create_directories(folder, code) && code) {
        throw failure(fmt::format("cannot create the folder {}: {}", folder.string(), code.message()));
    }
}

std::string read_file(const fs::path& path, std::uint64_t limit) {
    const std::string action = fmt::format("read {}", path.string());
    const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    if (!file) {
        throw os_failure(action, ErrorKind::bad_input);
    }
    std::string bytes;
    std::array<char, 65536> chunk{};
    while (const ssize_t count = TEMP_FAILURE_RETRY(read(file.get(), chunk.data(), chunk.size()))) {
        if (count < 0) {
            throw os_failure(action, ErrorKind::bad_input);
        }
        bytes.append(chunk.data(), count);
        if (bytes.size() > limit) {
            throw bad_input(fmt::format("{} is larger than the limit of {}", path.string(), format_bytes(limit)));
        }
    }
    return bytes;
}

void write_file(const fs::path& path, std::string_view bytes) {
    AtomicFile file(path);
    file.write(bytes);
    file.commit();
}

void write_all(int descriptor, std::string_view bytes, std::string_view what) {
    while (!bytes.empty()) {
        const ssize_t count = TEMP_FAILURE_RETRY(::write(descriptor, bytes.data(), bytes.size()));
        if (count < 0) {
            throw os_failure(fmt::format("write {}", what));
        }
        bytes.remove_prefix(count);
    }
}

// A submission can nest folders deeper than any path or stack reaches, so the tree is flattened, not descended.
void remove_tree(const fs::path& path) noexcept {
    if (unlink(path.c_str()) == 0 || errno != EISDIR) {
        return;
    }
    DIR* top = open_for_removal(AT_FDCWD, path.c_str());
    if (top == nullptr) {
        return;
    }
    for (bool progressed = true; std::exchange(progressed, false); rewinddir(top)) {
        while (const dirent* entry = readdir(top)) {
            if (is_dot_entry(entry->d_name)) {
                continue;
            }
            if (unlinkat(dirfd(top), entry->d_name, 0) == 0) {
                progressed = true;
            } else if (errno == EISDIR) {
                flatten_into(dirfd(top), entry->d_name);
                progressed |= unlinkat(dirfd(top), entry->d_name, AT_REMOVEDIR) == 0;
            }
        }
    }
    closedir(top);
    rmdir(path.c_str());
}

std::optional<std::string_view> unsafe_path_reason(std::string_view name) {
    const std::vector<std::string_view> parts = split(name, '/');
    if (name.empty()) {
        return "is empty";
    }
    if (name.starts_with('/') || std::ranges::count(parts, "..") > 0) {
        return "leaves the folder";
    }
    if (contains(name, "\\") || printable_line(name) != name) {
        return "holds a backslash or a control character";
    }
    if (std::ranges::any_of(parts, [](std::string_view part) { return part.empty() || part == "."; })) {
        return "has an empty or '.' part";
    }
    if (name.size() > 1024 || std::ranges::any_of(parts, [](std::string_view part) { return part.size() > 255; })) {
        return "is too long (1,024 bytes, 255 for a part)";
    }
    return std::nullopt;
}

std::string file_url(const fs::path& path) {
    return "file://" + percent_encode(fs::absolute(path).string(), "/");
}

bool is_within(const fs::path& path, const fs::path& folder) {
    const std::string& name = path.native();
    const std::string& start = folder.native();
    return !start.empty() && name.starts_with(start) &&
           (name.size() == start.size() || start.ends_with('/') || name[start.size()] == '/');
}

}  // namespace kernelpad
