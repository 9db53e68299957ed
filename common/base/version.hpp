#pragma once

#include <string_view>

namespace kernelpad {

[[nodiscard]] std::string_view version();

}  // namespace kernelpad
