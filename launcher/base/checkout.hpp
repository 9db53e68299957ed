#pragma once

#include <optional>
#include <string>

#include "common/base/files.hpp"
#include "common/job/commit.hpp"

namespace kernelpad {

// The commit that `revision` names, by default HEAD, in the git checkout that holds `folder`. A hash needs no checkout.
// Nothing if there is neither a revision nor a checkout. Throws bad input for a revision that is not known.
[[nodiscard]] std::optional<Commit> find_commit(const fs::path& folder, const std::optional<std::string>& revision);

// The root of the git checkout that holds `folder`. Throws bad input.
[[nodiscard]] fs::path find_checkout(const fs::path& folder);

// The files of a revision, in a temporary folder. The checkout is left as it is.
class RevisionTree {
public:
    // Throws bad input for a revision that is not known.
    RevisionTree(fs::path checkout, const std::string& revision);

    [[nodiscard]] const Commit& commit() const { return m_commit; }
    [[nodiscard]] fs::path folder() const { return m_temporary.path() / "tree"; }
    // Where the revision has a file of the checkout, if it has it. Throws bad input for one outside the checkout.
    [[nodiscard]] fs::path twin_of(const fs::path& file) const;

private:
    fs::path m_checkout;
    Commit m_commit;
    TempDir m_temporary;
};

}  // namespace kernelpad
