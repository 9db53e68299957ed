#pragma once

#include "runner/toolchain/build.hpp"

namespace kernelpad {

// Compiles the sources in parallel, each in a sandbox of its own or from the cache, and links them.
[[nodiscard]] Build build_native(const BuildContext& context, const fs::path& task_folder, const Tool& compiler);

}  // namespace kernelpad
