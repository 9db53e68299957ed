#pragma once

#include <string>
#include <vector>

#include "common/base/files.hpp"
#include "common/job/languages.hpp"

namespace kernelpad {

// Writes a small task that passes, and returns the names of its files. Throws bad input, with nothing written, if one
// of them exists.
[[nodiscard]] std::vector<std::string> write_new_task(const fs::path& folder, Lang lang);

}  // namespace kernelpad
