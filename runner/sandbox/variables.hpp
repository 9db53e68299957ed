#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/base/environment.hpp"
#include "common/base/files.hpp"

namespace kernelpad {

// Keeps the variables that a toolchain or a GPU runtime needs, and those named in `extra`, where a final * matches any
// ending.
[[nodiscard]] Environment allowed_variables(const Environment& environment, const std::vector<std::string>& extra);

// Splits a colon-separated variable such as PATH. An unset one has no entries.
[[nodiscard]] std::vector<fs::path> search_path(const Environment& environment, const std::string& name);

// Sets each variable of `added`. PATH, PYTHONPATH and LD_LIBRARY_PATH keep their old entries after the new.
void merge_variables(Environment& environment, const Environment& added);

}  // namespace kernelpad
