#pragma once

#include <memory>

#include "launcher/backend/backend.hpp"
#include "launcher/backend/local_store.hpp"

namespace kernelpad {

// kernelpad-runner: beside our own executable, else on PATH. Throws if it is neither.
[[nodiscard]] fs::path find_runner();

// The dry run: does on this machine what the workflows do on theirs, with the real kernelpad-runner.
[[nodiscard]] std::unique_ptr<Backend> make_local_backend(Executor executor, LocalStore store);

}  // namespace kernelpad
