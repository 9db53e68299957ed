#pragma once

#include <optional>
#include <string_view>

#include "launcher/launch/run_address.hpp"

namespace kernelpad {

// Takes an id, or the file:// URL of a local run's folder or of one of its zips.
[[nodiscard]] std::optional<RunAddress> parse_local_address(std::string_view text);

}  // namespace kernelpad
