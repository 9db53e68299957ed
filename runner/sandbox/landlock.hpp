#pragma once

#include "common/base/files.hpp"
#include "runner/sandbox/spec.hpp"

namespace kernelpad {

// Each constant is the first version of Landlock with that feature. Scopes guard abstract sockets and signals.
inline constexpr int k_landlock_with_renames = 2;
inline constexpr int k_landlock_with_truncate = 3;
inline constexpr int k_landlock_with_scopes = 6;
inline constexpr int k_landlock_with_named_sockets = 9;

// Returns 0 if the kernel has no Landlock or it is turned off.
[[nodiscard]] int landlock_version();

// Limits this process and its descendants to the paths in the spec, as far as this kernel's Landlock can.
void enter_landlock(const SandboxSpec& spec);

// A process that enforces this can signal only itself and its descendants. It needs a Landlock with scopes.
[[nodiscard]] Descriptor ruleset_against_signals();

void enforce_ruleset(const Descriptor& ruleset);

}  // namespace kernelpad
