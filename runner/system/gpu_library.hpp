#pragma once

#include <chrono>
#include <optional>
#include <string_view>
#include <vector>

#include "runner/system/gpu.hpp"

namespace kernelpad {

// This argument is followed by the runtime's name.
inline constexpr std::string_view k_list_devices_argument = "--internal-list-devices";

// Initialising eight devices without the persistence daemon takes tens of seconds.
inline constexpr std::chrono::seconds k_gpu_library_timeout{90};

// Returns the names under which the CUDA driver or the HIP runtime may be found, in the order to try them.
[[nodiscard]] std::vector<std::string> gpu_library_names(Runtime runtime);

// Asks the CUDA driver or the HIP runtime, and returns nothing if that is not installed or gives no answer. The library
// is loaded in a child process, where a broken driver can crash or hang and leaves no threads behind.
[[nodiscard]] std::optional<std::vector<GpuDevice>> ask_gpu_library(Runtime runtime);

// This is the main function of that child.
[[noreturn]] void list_devices(Runtime runtime);

}  // namespace kernelpad
