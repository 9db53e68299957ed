#pragma once

#include <memory>

#include "launcher/index/stored_bytes.hpp"

namespace kernelpad {

// Serves a zip reader's small reads from few ranged ones, reading further ahead the longer it goes straight on.
// A read throws if the storage serves no ranges. It blocks on `executor`: use it only in_background().
[[nodiscard]] std::unique_ptr<ByteSource> ranged_source(Executor executor, StoredBytes& stored, std::uint64_t size);

}  // namespace kernelpad
