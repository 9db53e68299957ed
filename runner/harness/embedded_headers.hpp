#pragma once

#include <span>

#include "common/base/embedded.hpp"

namespace kernelpad {

// The native harness, named as a task includes it: "kernelpad/harness.hpp" and what that needs.
[[nodiscard]] std::span<const EmbeddedFile> harness_headers();

}  // namespace kernelpad
