#pragma once

#include <memory>

#include "common/async/worker.hpp"
#include "launcher/artifacts/stored_bytes.hpp"

namespace kernelpad {

// Serves a zip reader's small reads from few ranged requests. The longer the reads follow each other without a gap, the
// more each request fetches, up to `most_ahead` bytes. The source holds no connection between reads. A read throws if
// the storage serves no ranges.
[[nodiscard]] std::unique_ptr<ByteSource> ranged_source(Worker& worker, StoredBytes& stored, std::uint64_t size,
                                                        std::uint64_t most_ahead);

}  // namespace kernelpad
