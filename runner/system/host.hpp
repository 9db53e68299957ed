#pragma once

#include <cstdint>

#include "common/job/result.hpp"
#include "runner/system/gpu.hpp"

namespace kernelpad {

// These return what this process may use, which in a container is less than the machine has.
[[nodiscard]] std::uint64_t usable_cpus();
[[nodiscard]] std::uint64_t usable_memory_bytes();

[[nodiscard]] std::string cpu_name();

// These leave out what only a toolchain can tell: the version of PyTorch and the compiler.
[[nodiscard]] SystemInfo describe_system(const Gpus& gpus);
[[nodiscard]] Machine describe_machine(const Gpus& gpus);

}  // namespace kernelpad
