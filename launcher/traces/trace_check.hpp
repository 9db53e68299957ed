#pragma once

#include "common/base/files.hpp"

namespace kernelpad {

// Reads all of the file. Throws bad input unless it is trace event JSON or Perfetto's protobuf, plain or gzip.
void require_trace(const fs::path& path);

}  // namespace kernelpad
