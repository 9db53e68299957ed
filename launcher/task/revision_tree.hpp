#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "common/base/files.hpp"
#include "common/job/commit.hpp"

namespace kernelpad {

// The files of a revision and its submodules. Only those that are asked for are written, into a temporary folder, since
// any other might need a download. The checkout is left as it is. Paths are relative to its root unless said otherwise.
class RevisionTree {
public:
    // Throws bad input for a revision that is not known.
    RevisionTree(fs::path checkout, const std::string& revision);

    [[nodiscard]] const Commit& commit() const { return m_commit; }
    [[nodiscard]] const fs::path& checkout() const { return m_checkout; }
    [[nodiscard]] fs::path folder() const { return m_temporary.path() / "tree"; }
    // Takes a path as the user gave it, and makes it relative to the root. Throws bad input if it lies outside.
    [[nodiscard]] fs::path relative_path(const fs::path& file) const;

    // Writes the file, with the folders and symlinks that lead to it, and returns its path under folder(). Nothing is
    // there if the revision lacks the file. Throws bad input for a path in a submodule that lacks its commit.
    fs::path write(const fs::path& file);
    // Returns the names in a folder of the revision.
    [[nodiscard]] std::vector<fs::path> names_in(const fs::path& path);
    // Finds the files of a wanted name in and under `path`, except in hidden folders. They are given relative to it.
    [[nodiscard]] std::set<fs::path> find_files(const fs::path& path,
                                                const std::function<bool(const fs::path&)>& is_wanted);

    // Tells whether git knows of a change to that file or folder of the checkout since the revision.
    [[nodiscard]] bool differs_at(const fs::path& path) const;
    // Returns the files that were deleted or moved since the revision. Those outside a sparse checkout were not.
    [[nodiscard]] std::vector<fs::path> deleted_files() const;

private:
    struct Entry {
        std::string mode;
        std::string hash;
        // This is the submodule that holds the entry, or empty for the checkout itself.
        fs::path module;
    };

    // Returns the path without symlinks, or nothing if it is missing or leads out of the revision.
    std::optional<fs::path> resolve(fs::path start, const fs::path& path, int& links_left);
    std::optional<fs::path> resolve(const fs::path& path);
    fs::path write_link(const fs::path& path, const Entry& entry);
    void enter_submodule(const fs::path& path, const Entry& entry);
    void list_files(const fs::path& module, const std::string& sha);
    [[nodiscard]] std::string long_git_output(const fs::path& module, std::vector<std::string> arguments,
                                              std::string_view action) const;

    fs::path m_checkout;
    Commit m_commit;
    TempDir m_temporary;
    // This maps each folder to its entries, by their names.
    std::map<fs::path, std::map<std::string, Entry>> m_folders;
    // This holds the commit of each repository that has been listed.
    std::map<fs::path, std::string> m_modules;
};

}  // namespace kernelpad
