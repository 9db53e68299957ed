#pragma once

#include <span>

#include "common/base/embedded.hpp"

namespace kernelpad {

// Returns the native harness's headers, under the names that a task includes, such as "kernelpad/harness.hpp".
[[nodiscard]] std::span<const EmbeddedFile> harness_headers();

// The one file of these is the object of stack_dump.cpp.
[[nodiscard]] std::span<const EmbeddedFile> stack_dump_files();

}  // namespace kernelpad
