#pragma once

#include "common/base/files.hpp"

namespace kernelpad {

// The folders that one confined command may write, new and empty. Removed on destruction.
class Box {
public:
    explicit Box(fs::path root);
    Box(const Box&) = delete;
    Box& operator=(const Box&) = delete;
    ~Box() { remove_tree(m_root); }

    [[nodiscard]] fs::path work() const { return m_root / "work"; }
    [[nodiscard]] fs::path home() const { return home_of(m_root); }
    [[nodiscard]] fs::path tmp() const { return m_root / "tmp"; }

    [[nodiscard]] static fs::path home_of(const fs::path& root) { return root / "home"; }

private:
    fs::path m_root;
};

// These are for what a sandbox wrote, once all its processes are gone. None follows a symlink.

[[nodiscard]] bool is_plain_file(const fs::path& path);

// Files, folders and symlinks, with the times that build tools go by. Skips what it cannot read.
void copy_untrusted(const fs::path& from, const fs::path& to);

}  // namespace kernelpad
