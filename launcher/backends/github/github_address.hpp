#pragma once

#include <optional>
#include <string_view>

#include "launcher/launch/run_address.hpp"

namespace kernelpad {

// Takes an id, or the URL of a workflow run or of anything under it.
[[nodiscard]] std::optional<RunAddress> parse_github_address(std::string_view text);

}  // namespace kernelpad
