#pragma once

#include <optional>

#include "launcher/settings/gpu.hpp"
#include "launcher/setup/findings.hpp"

namespace kernelpad {

// The runner, its sandbox, the GPU and the toolchains of this machine. To lack the `wanted` GPU is a problem.
[[nodiscard]] Findings check_machine(const std::optional<Gpu>& wanted);

}  // namespace kernelpad
