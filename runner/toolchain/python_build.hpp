#pragma once

#include "runner/toolchain/build.hpp"

namespace kernelpad {

// Runs the submission once as a script, so that what it compiles on import is not timed in the stages.
[[nodiscard]] Build build_python(const BuildContext& context, const fs::path& task_folder, const PythonInstall& python);

}  // namespace kernelpad
