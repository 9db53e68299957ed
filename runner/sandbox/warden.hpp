#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "runner/sandbox/orders.hpp"

// The warden is a confined command's parent where some of its system calls must be looked at first. The kernel holds
// each such call until the warden has answered. It is as confined as the command, but of the same user, which is what
// lets it read a call's arguments.
//
// For a compiler it lists every path that was looked up, found or not. A dependency file leaves out option files,
// .incbin, the compiler's own programs, and the places where a header was sought in vain.
//
// Where Landlock is too old to keep a command from the machine's Unix sockets and processes, the warden does.
namespace kernelpad {

// Calls `exec`, which must not return, in a child, and ends as that child does. Without orders that need a warden it
// calls it here.
[[noreturn]] void exec_under_warden(const Orders& orders, const std::function<void()>& exec);

// From what the warden wrote to the result pipe: absolute paths, of which a folder that was listed ends in a slash.
// Nothing unless it saw them all.
[[nodiscard]] std::optional<std::set<std::string>> read_lookups(std::string_view log);

}  // namespace kernelpad
