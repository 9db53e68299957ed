#pragma once

#include <string>

#include "common/job/tracebacks.hpp"
#include "runner/toolchain/build.hpp"

namespace kernelpad {

// Removes the lines that harness/stack_dump.cpp printed from the text, and returns the offsets in each.
std::vector<std::vector<std::string>> take_stack_offsets(std::string& text);

// Looks the offsets up in the build's program. The stack is empty if the machine has no addr2line, or if that fails.
[[nodiscard]] Stack resolve_stack(const BuildContext& context, const Build& build,
                                  const std::vector<std::string>& offsets);

}  // namespace kernelpad
