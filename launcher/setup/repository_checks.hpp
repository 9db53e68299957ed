#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "launcher/settings/settings.hpp"
#include "launcher/setup/check_result.hpp"

namespace kernelpad {

// Checks the token, its permissions, and the workflows and runners of the `wanted` GPU or else of all. It starts no
// run. `on_notice` is told of waits.
[[nodiscard]] CheckResults check_repository(const Settings& settings, const std::optional<Gpu>& wanted,
                                            std::function<void(std::string_view)> on_notice);

}  // namespace kernelpad
