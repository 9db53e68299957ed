#pragma once

#include "runner/toolchain/build.hpp"

namespace kernelpad {

// Runs the submission once as a script, so that what it compiles on import is not timed in the stages.
[[nodiscard]] Build build_python(const BuildContext& context, const fs::path& task_folder, const PythonInstall& python);

// What a Python process died of, on one line, from its stderr.
[[nodiscard]] std::string last_exception(std::string_view err);

}  // namespace kernelpad
