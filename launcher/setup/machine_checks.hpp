#pragma once

#include <optional>

#include "launcher/settings/gpu.hpp"
#include "launcher/setup/check_result.hpp"

namespace kernelpad {

// Checks this machine's runner, sandbox, GPU and toolchains. It is a problem if the `wanted` GPU is missing.
[[nodiscard]] CheckResults check_machine(const std::optional<Gpu>& wanted);

}  // namespace kernelpad
