#pragma once

#include <map>
#include <set>
#include <vector>

#include "common/base/files.hpp"

namespace kernelpad {

// A view is the part of the file system that a sandbox may read. A tree is a file, or a folder with all that is in it.
class View {
public:
    // `secrets` are paths that must stay hidden. No tree that contains one is added, but a tree may lie inside one, as
    // a venv does in the home folder.
    explicit View(const std::vector<fs::path>& secrets);

    // Adds /usr, the harmless files of /etc, /sys, the loader's folders and the GPU vendors' folders.
    void add_system();
    // Adds a file or folder, with the symlinks that lead to it. Does nothing if it is missing, relative, or holds a
    // secret.
    void add(const fs::path& path);
    // Works like add(), but of a folder that holds a secret it adds everything else.
    void add_around_secrets(const fs::path& path);
    // Adds an installation such as /opt/conda. If private files share its folder, only bin, lib and the like are added.
    void add_prefix(const fs::path& prefix);
    // Adds a program and the installation that it belongs to.
    void add_program(const fs::path& program);
    // Adds all that another view shows, without reading the file system.
    void add_all(const View& other);

    [[nodiscard]] bool shows(const fs::path& path) const;
    [[nodiscard]] bool holds_secret(const fs::path& real) const;
    // Works like shows(), but compares only the text of a path that has no symlinks.
    [[nodiscard]] bool covers(const fs::path& real) const;

    // No tree's path contains a symlink, and none lies within another.
    [[nodiscard]] const std::set<fs::path>& trees() const { return m_trees; }
    // Returns the symlinks that lie outside the trees, with their targets.
    [[nodiscard]] std::map<fs::path, fs::path> links() const;

private:
    void add_tree(const fs::path& real);
    void note_links(const fs::path& path);

    std::vector<fs::path> m_secrets;
    std::set<fs::path> m_trees;
    std::map<fs::path, fs::path> m_links;
};

}  // namespace kernelpad
