#pragma once

#include <set>
#include <string>

#include "runner/toolchain/build.hpp"

// On a machine with a GPU, the pre-compile step first tries without it, so that it needs no lease.
namespace kernelpad {

[[nodiscard]] bool machine_has_gpu(const BuildContext& context);

// Whether such a try is certain not to touch the GPU, and to build nothing that a stage would take for its own although
// it would have built it differently.
[[nodiscard]] bool can_build_without_gpu(const BuildContext& context);

// Takes the GPU from a Python command that will run in `box`, and makes it leave a note if it asks for one.
void withhold_gpu(ConfinedCommand& command, const BuildContext& context, const Box& box);
[[nodiscard]] bool has_asked_for_gpu(const Box& box);

[[nodiscard]] bool has_gpu_file(const std::set<std::string>& lookups);

// Whether the text may hold a flag such as -arch=native, with which a compiler asks the GPU what to build for.
[[nodiscard]] bool may_build_for_native_gpu(std::string_view text);

}  // namespace kernelpad
