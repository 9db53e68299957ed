#pragma once

#include <map>
#include <set>
#include <vector>

#include "common/base/files.hpp"

namespace kernelpad {

// The parts of the file system that a sandbox may read.
class View {
public:
    // No tree that is added exposes one of `secrets`, though a tree may lie inside one: a venv in the home folder.
    explicit View(const std::vector<fs::path>& secrets);

    // /usr, the harmless files of /etc, /sys, the loader's folders and the GPU vendors'.
    void add_system();
    // A file or folder, with the symlinks that lead to it. Does nothing if it is missing, relative, or holds a secret.
    void add(const fs::path& path);
    // As add(), but of a folder that holds a secret it takes everything else.
    void add_around_secrets(const fs::path& path);
    // An installation such as /opt/conda. Of one that is shared with private files, only bin, lib and the like.
    void add_prefix(const fs::path& prefix);
    // A program and the installation that it belongs to.
    void add_program(const fs::path& program);
    // All that another view shows, without a look at the file system.
    void add_all(const View& other);

    [[nodiscard]] bool shows(const fs::path& path) const;
    [[nodiscard]] bool holds_secret(const fs::path& real) const;
    // By name alone.
    [[nodiscard]] bool covers(const fs::path& real) const;

    // Free of symlinks; none lies within another.
    [[nodiscard]] const std::set<fs::path>& trees() const { return m_trees; }
    // The symlinks outside those trees, with their targets.
    [[nodiscard]] std::map<fs::path, fs::path> links() const;

private:
    void add_tree(const fs::path& real);
    void note_links(const fs::path& path);

    std::vector<fs::path> m_secrets;
    std::set<fs::path> m_trees;
    std::map<fs::path, fs::path> m_links;
};

}  // namespace kernelpad
