#pragma once

#include "launcher/launch/backend.hpp"

namespace kernelpad {

// kernelpad-runner: beside our own executable, else on PATH. Throws if it is neither.
[[nodiscard]] fs::path find_runner();

// Its answer to --describe. Throws if there is none.
[[nodiscard]] json::value ask_runner(const fs::path& runner);

// The dry run: does on this machine what the workflows do on theirs, with the real kernelpad-runner.
[[nodiscard]] OpenBackend open_local_backend(const BackendSetup& setup);

}  // namespace kernelpad
