#pragma once

#include "launcher/launch/backend.hpp"

namespace kernelpad {

// Finds kernelpad-runner beside this executable, or else on PATH. Throws if it is in neither place.
[[nodiscard]] fs::path find_runner();

// Returns the runner's answer to --describe. Throws if it gives none.
[[nodiscard]] json::value ask_runner(const fs::path& runner);

// The local backend does on this machine what the workflows do on theirs, with the real kernelpad-runner.
[[nodiscard]] OpenBackend open_local_backend(const BackendSetup& setup);

}  // namespace kernelpad
