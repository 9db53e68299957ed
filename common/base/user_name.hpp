#pragma once

#include <string>

namespace kernelpad {

// From the user database, else USER or LOGNAME, else the numeric id, as in a container. It needs no terminal.
[[nodiscard]] std::string current_user_name();

}  // namespace kernelpad
