#pragma once

#include "launcher/launch/backend.hpp"

namespace kernelpad {

// Both throw bad input if the settings or the environment will not do.
[[nodiscard]] std::unique_ptr<Backend> open_backend(std::string_view name, const BackendSetup& setup);
[[nodiscard]] Backends open_backends(const BackendSetup& setup);

}  // namespace kernelpad
