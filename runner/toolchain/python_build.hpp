#pragma once

#include "runner/toolchain/build.hpp"

namespace kernelpad {

// Returns the program that runs the harness in `task_folder`.
[[nodiscard]] HarnessProgram python_program(const BuildContext& context, const PythonInstall& python,
                                            const fs::path& task_folder);
// Returns that program with the text `stand_in` as its submission. It gets a folder called `name` and a box of its own.
[[nodiscard]] HarnessProgram program_with_stand_in(const BuildContext& context, const PythonInstall& python,
                                                   const std::string& name, std::string_view stand_in);

// Starts the fork server and runs the pre-compile step.
[[nodiscard]] Build build_python(const BuildContext& context, const fs::path& task_folder, const PythonInstall& python);

// Returns the last exception in a Python process's stderr, or else the start of that, on one line.
[[nodiscard]] std::string last_exception(std::string_view err);

struct PythonFunction {
    std::string module;
    std::string name;
};

// These are the functions that the key `audit` of task.yml names, or the usual ones.
[[nodiscard]] PythonFunction kernel_function(const Config& config);
[[nodiscard]] PythonFunction reference_function(const Config& config);

}  // namespace kernelpad
