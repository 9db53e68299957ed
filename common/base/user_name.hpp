#pragma once

#include <string>

namespace kernelpad {

// Looks in the user database, then at USER and LOGNAME. A container may have none of them, and gives the numeric id.
[[nodiscard]] std::string current_user_name();

}  // namespace kernelpad
