#pragma once

#include <cstdint>

#include "common/async/async.hpp"
#include "common/zip/archive.hpp"

namespace kernelpad {

// An artifact's bytes, as a backend holds them. A sink gets each byte once and in order, however often the
// transfer had to be resumed; whether they are the right bytes is for ArtifactReader to check.
class StoredBytes {
public:
    virtual ~StoredBytes() = default;

    virtual Async<> read_all(ByteSink sink) = 0;
    // Returns false if the storage serves no ranges.
    virtual Async<bool> read_range(std::uint64_t offset, std::uint64_t length, ByteSink sink) = 0;
};

}  // namespace kernelpad
