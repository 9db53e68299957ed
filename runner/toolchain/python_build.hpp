#pragma once

#include "runner/toolchain/build.hpp"

namespace kernelpad {

// Runs the submission once as a script, so that what it compiles on import is not timed in the stages.
[[nodiscard]] HarnessProgram python_program(const BuildContext& context, const PythonInstall& python,
                                            const fs::path& task_folder);
// The same with that text for a submission, in a folder of that name with a box of its own.
[[nodiscard]] HarnessProgram program_with_stand_in(const BuildContext& context, const PythonInstall& python,
                                                   const std::string& name, std::string_view stand_in);

[[nodiscard]] Build build_python(const BuildContext& context, const fs::path& task_folder, const PythonInstall& python);

// What a Python process died of, on one line, from its stderr.
[[nodiscard]] std::string last_exception(std::string_view err);

}  // namespace kernelpad
