#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/files.hpp"
#include "common/job/commit.hpp"

namespace kernelpad {

// The commit that `revision` names, by default HEAD, in the git checkout that holds `folder`. A hash needs no checkout.
// Nothing if there is neither a revision nor a checkout. Throws bad input for a revision that is not known.
[[nodiscard]] std::optional<Commit> find_commit(const fs::path& folder, const std::optional<std::string>& revision);

// The root of the git checkout that holds `folder`. Throws bad input.
[[nodiscard]] fs::path find_checkout(const fs::path& folder);

// The files of a revision and its submodules, in a temporary folder. The checkout is left as it is.
class RevisionTree {
public:
    // Throws bad input for a revision that is not known.
    RevisionTree(fs::path checkout, const std::string& revision);

    [[nodiscard]] const Commit& commit() const { return m_commit; }
    [[nodiscard]] const fs::path& checkout() const { return m_checkout; }
    [[nodiscard]] fs::path folder() const { return m_temporary.path() / "tree"; }
    // Where the revision has a file of the checkout, if it has it. Throws bad input for one outside the checkout,
    // or in a submodule that lacks its commit.
    [[nodiscard]] fs::path twin_of(const fs::path& file) const;
    // Whether git knows of a change to that file or folder of the checkout since the revision.
    [[nodiscard]] bool differs_at(const fs::path& path) const;

private:
    // Of the checkout, or of the submodule at that relative path.
    void write_files(const fs::path& module, const std::string& sha);
    void turn_links_inward() const;

    fs::path m_checkout;
    Commit m_commit;
    TempDir m_temporary;
    std::vector<fs::path> m_missing_modules;
};

}  // namespace kernelpad
