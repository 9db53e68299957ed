#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "runner/sandbox/seccomp.hpp"

// What the warden does with the system calls that the kernel holds for it.
namespace kernelpad {

using HeldCall = seccomp_notif;

// To be called before the filter is loaded.
void hold_lookups(SeccompFilter& filter);
void hold_connections(SeccompFilter& filter);
void hold_signals(SeccompFilter& filter);

// The absolute path that the call looks up, ending in a slash for a listing; "" if it looks up none. Nothing if that
// cannot be told.
[[nodiscard]] std::optional<std::string> path_looked_up(const HeldCall& call);

// Connects in the caller's place, if the socket is the sandbox's own. 0, or the call's errno.
[[nodiscard]] int connect_for(const HeldCall& call, int listener, const Orders& orders);

[[nodiscard]] bool sends_signal(const HeldCall& call);
// Whether the signal goes only to descendants of this process.
[[nodiscard]] bool stays_inside(const HeldCall& call);

}  // namespace kernelpad
