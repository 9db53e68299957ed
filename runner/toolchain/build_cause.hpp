#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

#include "runner/toolchain/build.hpp"
#include "runner/toolchain/job_files.hpp"

// These word the cause of a failure in one line, with its place in the submission. They change no verdict.
namespace kernelpad {

[[nodiscard]] bool contains_any(std::string_view line, std::span<const char* const> parts);

// Gives the first error in a compiler's or a linker's output, or "".
[[nodiscard]] std::string describe_compiler_error(const JobFiles& files, std::string_view output);

// Of the chain of exceptions that ends with the last traceback, this describes the one that left the submission. A
// compiler that Python started may have printed its errors to `other_output`.
[[nodiscard]] std::string describe_exception(const JobFiles& files, std::span<const Traceback> tracebacks,
                                             std::string_view other_output = {});

// Puts the cause into the reason of a build that the submission failed.
[[nodiscard]] Build with_cause(Build build, const Config& config);

}  // namespace kernelpad
