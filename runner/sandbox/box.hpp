#pragma once

#include <cstddef>
#include <set>
#include <string>

#include "common/base/files.hpp"

namespace kernelpad {

// The folders that one confined command may write, new and empty. Removed on destruction.
class Box {
public:
    explicit Box(fs::path root);
    Box(const Box&) = delete;
    Box& operator=(const Box&) = delete;
    ~Box() { remove_tree(m_root); }

    // Empties the folders and leaves them the same ones, since a sandbox that goes on may hold them. It spares
    // that sandbox's mount points, given by their paths in its /tmp.
    void clear(const std::set<fs::path>& mount_points = {}) const;

    [[nodiscard]] const fs::path& root() const { return m_root; }
    [[nodiscard]] fs::path work() const { return work_of(m_root); }
    [[nodiscard]] fs::path home() const { return home_of(m_root); }
    [[nodiscard]] fs::path tmp() const { return m_root / "tmp"; }
    // Holds the copies of the command's private folders, by their numbers.
    [[nodiscard]] fs::path copies() const { return copies_of(m_root); }

    [[nodiscard]] static fs::path work_of(const fs::path& root) { return root / "work"; }
    [[nodiscard]] static fs::path home_of(const fs::path& root) { return root / "home"; }
    [[nodiscard]] static fs::path copies_of(const fs::path& root) { return root / "copies"; }

private:
    fs::path m_root;
};

// These are for what a sandbox wrote, once all its processes are gone. None follows a symlink.

[[nodiscard]] bool is_plain_file(const fs::path& path);

// Files, folders and symlinks, with the times that build tools go by. Skips what it cannot read and what is there. If
// `originals` is given, each large file becomes a link to its namesake there.
void copy_untrusted(const fs::path& from, const fs::path& to, const fs::path& originals = {});

// Whether a modest file fails to fit into the folder, for want of space, quota or inodes.
[[nodiscard]] bool is_disk_full(const fs::path& folder);

}  // namespace kernelpad
