#pragma once

#include <functional>
#include <vector>

#include "common/trace/trace.hpp"

namespace kernelpad {

// Lists the files that profilers wrote into the folder, at any depth. Throws bad input if there is none.
[[nodiscard]] std::vector<fs::path> profile_files_in(const fs::path& folder);

// Reads files of any kind that we know, databases included. One without a timeline gives a warning, or bad input if
// no other has one. Errors name the file.
void read_profile_files(tracing::Trace& trace, const std::vector<fs::path>& files,
                        const std::function<void(const fs::path&)>& on_file);

}  // namespace kernelpad
