#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "runner/toolchain/build.hpp"

// The task's harness with something of ours in the submission's place. Each program has a folder and a box of its own,
// so it cannot read the submission or anything that the submission left.
namespace kernelpad {

// The mangled names that the harness of a native build needs from the submission. It is empty if the harness cannot be
// linked apart from it.
[[nodiscard]] std::set<std::string> submission_symbols(const BuildContext& context, const Build& build);

// Links the harness with each of `symbols` bound to `replacement`. Returns nothing if that fails.
[[nodiscard]] std::optional<HarnessProgram> link_with_stand_in(const BuildContext& context, const Build& build,
                                                               const std::string& folder_name,
                                                               const std::set<std::string>& symbols,
                                                               std::string_view replacement);

}  // namespace kernelpad
