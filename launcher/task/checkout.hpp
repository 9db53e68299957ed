#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/files.hpp"
#include "common/job/commit.hpp"

namespace kernelpad {

// Finds the commit that `revision` names, by default HEAD, in the git checkout that holds `folder`. A hash needs no
// checkout. Returns nothing if there is neither a revision nor a checkout. Throws bad input for an unknown revision.
[[nodiscard]] std::optional<Commit> find_commit(const fs::path& folder, const std::optional<std::string>& revision);

// Finds the root of the git checkout that holds `folder`. Throws bad input.
[[nodiscard]] fs::path find_checkout(const fs::path& folder);

// The files of a revision and its submodules, in a temporary folder. The checkout is left as it is.
class RevisionTree {
public:
    // Throws bad input for a revision that is not known.
    RevisionTree(fs::path checkout, const std::string& revision);

    [[nodiscard]] const Commit& commit() const { return m_commit; }
    [[nodiscard]] const fs::path& checkout() const { return m_checkout; }
    [[nodiscard]] fs::path folder() const { return m_temporary.path() / "tree"; }
    // Maps a path in the checkout to the same path under folder(), which may not exist. Throws bad input for a path
    // outside the checkout, or in a submodule that lacks its commit.
    [[nodiscard]] fs::path path_in_revision(const fs::path& file) const;
    // Tells whether git knows of a change to that file or folder of the checkout since the revision.
    [[nodiscard]] bool differs_at(const fs::path& path) const;

private:
    // `module` is the relative path of a submodule, or empty for the checkout itself.
    void write_files(const fs::path& module, const std::string& sha);
    void retarget_absolute_links() const;

    fs::path m_checkout;
    Commit m_commit;
    TempDir m_temporary;
    std::vector<fs::path> m_missing_modules;
};

}  // namespace kernelpad
