#pragma once

#include <string_view>

#include "common/base/files.hpp"

// Work that makes later jobs faster, and that no job may wait for.
namespace kernelpad {

inline constexpr std::string_view k_prepare_when_idle_argument = "--internal-prepare-when-idle";

// While it is open, no preparation goes on in the background.
[[nodiscard]] Descriptor hold_off_preparation();

// For an image or an idle machine. Without a job to learn from, it goes by a typical one.
void prepare_machine();

// Starts this program again, to outlive us. It does what jobs have asked for, and gives up as soon as another begins.
void start_preparing_when_idle();
void prepare_when_idle();

}  // namespace kernelpad
