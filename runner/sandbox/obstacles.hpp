#pragma once

#include <string>

namespace kernelpad {

// Looks for what keeps bubblewrap from working on this machine, and says how to remove each obstacle that it finds. A
// container often has several at once. Returns an empty string if it finds none.
[[nodiscard]] std::string cures_for_bubblewrap();

}  // namespace kernelpad
