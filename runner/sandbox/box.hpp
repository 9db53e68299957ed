#pragma once

#include <cstddef>
#include <set>
#include <string>

#include "common/base/files.hpp"

namespace kernelpad {

// A box is the set of folders that one confined command may write. They start empty, and are removed on destruction.
class Box {
public:
    explicit Box(fs::path root);
    Box(const Box&) = delete;
    Box& operator=(const Box&) = delete;
    ~Box() { remove_tree(m_root); }

    // Empties the folders without replacing them, since a running sandbox may have them mounted. It keeps that
    // sandbox's mount points, which are given by their paths in its /tmp.
    void clear(const std::set<fs::path>& mount_points = {}) const;

    [[nodiscard]] const fs::path& root() const { return m_root; }
    [[nodiscard]] fs::path work() const { return work_of(m_root); }
    [[nodiscard]] fs::path home() const { return home_of(m_root); }
    [[nodiscard]] fs::path tmp() const { return m_root / "tmp"; }
    // This folder holds the copies of the command's private folders, named by their index.
    [[nodiscard]] fs::path copies() const { return copies_of(m_root); }

    [[nodiscard]] static fs::path work_of(const fs::path& root) { return root / "work"; }
    [[nodiscard]] static fs::path home_of(const fs::path& root) { return root / "home"; }
    [[nodiscard]] static fs::path copies_of(const fs::path& root) { return root / "copies"; }

private:
    fs::path m_root;
};

// The next functions read what a sandbox wrote, once all its processes are gone. None follows a symlink.

[[nodiscard]] bool is_plain_file(const fs::path& path);

// Copies files, folders and symlinks, and keeps the modification times that build tools go by. It skips what it cannot
// read and what already exists. If `originals` is given, each large file becomes a link to the file of the same name
// there.
void copy_untrusted(const fs::path& from, const fs::path& to, const fs::path& originals = {});

// Tries to write a modest file, and returns true if space, quota or inodes are lacking.
[[nodiscard]] bool is_disk_full(const fs::path& folder);

}  // namespace kernelpad
