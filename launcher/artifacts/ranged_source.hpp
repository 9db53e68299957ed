#pragma once

#include <memory>

#include "common/async/worker.hpp"
#include "common/base/error.hpp"
#include "launcher/artifacts/stored_bytes.hpp"

namespace kernelpad {

// Below this one request beats several.
inline constexpr std::uint64_t k_smallest_ranged_bytes = 256 * k_kib;

// Serves a zip reader's small reads from few ranged ones, reading further ahead the longer it goes straight on, up
// to `most_ahead`. Between reads it holds no connection. A read throws if the storage serves no ranges.
[[nodiscard]] std::unique_ptr<ByteSource> ranged_source(Worker& worker, StoredBytes& stored, std::uint64_t size,
                                                        std::uint64_t most_ahead = 8 * k_mib);

// After reading in ranges has failed. Be it no ranges, no zip or damage, a whole download copes with each, or fails
// with the true cause.
[[nodiscard]] bool may_whole_download_help(const Error& error);

}  // namespace kernelpad
