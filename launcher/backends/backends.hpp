#pragma once

#include <optional>
#include <string_view>

#include "launcher/launch/backend.hpp"
#include "launcher/launch/run_address.hpp"

namespace kernelpad {

// Both throw bad input if the settings or the environment will not do.
[[nodiscard]] std::unique_ptr<Backend> open_backend(std::string_view name, const BackendSetup& setup);
[[nodiscard]] Backends open_backends(const BackendSetup& setup);

// Asks each backend, or only the one that is named, whether `text` is the id or URL of one of its runs.
[[nodiscard]] std::optional<RunAddress> parse_run_address(std::string_view text, std::string_view backend = {});

}  // namespace kernelpad
