#pragma once

#include <optional>
#include <string>

#include "common/base/files.hpp"
#include "common/job/commit.hpp"

namespace kernelpad {

// The commit that `revision` names, by default HEAD, in the git checkout that holds `folder`. A hash needs no checkout.
// Nothing if there is neither a revision nor a checkout. Throws bad input for a revision that is not known.
[[nodiscard]] std::optional<Commit> find_commit(const fs::path& folder, const std::optional<std::string>& revision);

}  // namespace kernelpad
