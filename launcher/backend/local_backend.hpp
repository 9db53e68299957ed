#pragma once

#include <memory>

#include "launcher/backend/backend.hpp"
#include "launcher/backend/local_store.hpp"

namespace kernelpad {

// The dry run: does on this machine what the workflows do on theirs, with the real kernelpad-runner.
[[nodiscard]] std::unique_ptr<Backend> make_local_backend(Executor executor, LocalStore store);

}  // namespace kernelpad
