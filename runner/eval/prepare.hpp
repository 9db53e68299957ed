#pragma once

#include <string_view>

#include "common/base/files.hpp"

// Preparation is work that makes later jobs faster, and that no job may wait for: precompiling PyTorch's headers.
namespace kernelpad {

inline constexpr std::string_view k_prepare_when_idle_argument = "--internal-prepare-when-idle";

// While the returned descriptor is open, no preparation goes on in the background.
[[nodiscard]] Descriptor hold_off_preparation();

// Prepares an image or an idle machine now. If no job has built an extension yet, it assumes a typical one's flags.
void prepare_machine();

// Starts this program again as a process that outlives the job and calls prepare_when_idle(). That makes the headers
// that jobs have missed, and gives up as soon as another job begins.
void start_preparing_when_idle();
void prepare_when_idle();

}  // namespace kernelpad
