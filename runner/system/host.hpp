#pragma once

#include <cstdint>

#include "common/base/files.hpp"
#include "common/job/result.hpp"
#include "runner/system/gpu.hpp"

namespace kernelpad {

// These return what this process may use, which in a container is less than the machine has.
[[nodiscard]] std::uint64_t usable_cpus();
[[nodiscard]] std::uint64_t usable_memory_bytes();

[[nodiscard]] std::uint64_t physical_memory_bytes();

// Returns the folder of this process's control group for a controller such as "memory", or an empty path.
[[nodiscard]] fs::path own_control_group(const std::string& controller);

// Returns the room that is left on the folder's file system.
[[nodiscard]] std::uint64_t free_bytes(const fs::path& folder);

[[nodiscard]] std::string cpu_name();

// These leave out what only a toolchain can tell: the version of PyTorch and the compiler.
[[nodiscard]] SystemInfo describe_system(const Gpus& gpus);
[[nodiscard]] Machine describe_machine(const Gpus& gpus);

}  // namespace kernelpad
