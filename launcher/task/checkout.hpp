#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/files.hpp"
#include "common/job/commit.hpp"

namespace kernelpad {

// Finds the commit that `revision` names, by default HEAD, in the git checkout that holds `folder`. A hash needs no
// checkout. Returns nothing if there is neither a revision nor a checkout. Throws bad input for an unknown revision.
// HEAD is marked as dirty if a tracked file has changed, or if one of `job_files` is in the checkout but not tracked.
[[nodiscard]] std::optional<Commit> find_commit(const fs::path& folder, const std::optional<std::string>& revision,
                                                const std::vector<fs::path>& job_files = {});

// Finds the root of the git checkout that holds `folder`. Throws bad input.
[[nodiscard]] fs::path find_checkout(const fs::path& folder);

// Returns owner/name of the checkout's origin, or "".
[[nodiscard]] std::string repo_of_origin(const fs::path& folder);

}  // namespace kernelpad
