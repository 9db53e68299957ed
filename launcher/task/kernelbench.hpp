#pragma once

#include <set>
#include <span>
#include <string>
#include <string_view>

#include "launcher/task/task.hpp"

// A KernelBench problem is one Python file with Model, get_inputs and get_init_inputs. The files in kernelbench/ make a
// task of it for the built-in harness.
namespace kernelpad {

// Each size is NAME=VALUE, and the last one of a name counts. Throws bad input, also if the file is no problem.
[[nodiscard]] Task load_kernelbench_problem(const fs::path& file, std::span<const std::string> sizes);

// Parses NAME=VALUE. Throws bad input.
[[nodiscard]] Define parse_size(std::string_view text);

// Returns the names to which a Python module assigns in statements that are not indented.
[[nodiscard]] std::set<std::string> assigned_names(std::string_view source);

// Tells whether a Python module defines or assigns the name in a statement that is not indented.
[[nodiscard]] bool defines_name(std::string_view source, std::string_view name);

// Returns the error for a kernel's file that was given as a task.
[[nodiscard]] Error not_a_task(const fs::path& file);

}  // namespace kernelpad
