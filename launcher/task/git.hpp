#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/files.hpp"

// These functions ask the git checkout that holds `folder`, even when a hook's variables point git at another one.
namespace kernelpad {

// Returns git's output without the white space around it, or nothing if git is missing or fails.
[[nodiscard]] std::optional<std::string> git_output(const fs::path& folder, std::vector<std::string> arguments);

// Writes git's output, of any length, to a file. If git fails, this throws an error that says it could not do `action`.
void save_git_output(const fs::path& folder, std::vector<std::string> arguments, const fs::path& file,
                     std::string_view action);

// Returns the hash of the commit that `revision` names, or "".
[[nodiscard]] std::string resolve_revision(const fs::path& folder, const std::string& revision);

}  // namespace kernelpad
