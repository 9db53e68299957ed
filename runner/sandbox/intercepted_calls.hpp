#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "runner/sandbox/seccomp.hpp"

// These functions choose the system calls that the kernel pauses for the seccomp notifier, and decide on them.
namespace kernelpad {

using InterceptedCall = seccomp_notif;

// Call these before the filter is loaded.
void intercept_lookups(SeccompFilter& filter);
void intercept_connections(SeccompFilter& filter);
void intercept_signals(SeccompFilter& filter);

// Returns the absolute path that the call looks up, with a final slash if it lists a folder. The path is empty if the
// call looks up none, and absent if the caller's memory cannot be read.
[[nodiscard]] std::optional<std::string> path_looked_up(const InterceptedCall& call);

// Connects on the caller's behalf if the socket is the sandbox's own. Returns 0, or the call's errno.
[[nodiscard]] int connect_for_caller(const InterceptedCall& call, int listener, const SandboxSpec& spec);

[[nodiscard]] bool sends_signal(const InterceptedCall& call);
// Returns true if the signal goes only to descendants of this process.
[[nodiscard]] bool signal_stays_inside(const InterceptedCall& call);

}  // namespace kernelpad
