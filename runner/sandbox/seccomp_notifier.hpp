#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "runner/sandbox/spec.hpp"

// The seccomp notifier is a process that checks some of a command's system calls. The kernel pauses each such call
// until the notifier has answered. The notifier is the command's parent, has the same user and is as confined, which
// lets it read a call's arguments.
//
// For a compiler it lists every path that was looked up, found or not. A dependency file leaves out option files,
// .incbin, the compiler's own programs, and the places where a header was sought in vain.
//
// Where Landlock is too old to keep a command from the machine's Unix sockets and processes, the notifier does that.
namespace kernelpad {

// Calls `exec`, which must not return, in a child, and exits as that child does. If the spec needs no notifier, it
// calls `exec` in this process.
[[noreturn]] void exec_under_notifier(const SandboxSpec& spec, const std::function<void()>& exec);

// Parses the log that the notifier wrote to the result pipe. The paths are absolute, and a folder that was listed ends
// in a slash. Returns nothing if any lookup may be missing.
[[nodiscard]] std::optional<std::set<std::string>> read_lookups(std::string_view log);

}  // namespace kernelpad
