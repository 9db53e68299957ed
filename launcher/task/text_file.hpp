#pragma once

#include <cstdint>
#include <string>

#include "common/files.hpp"

namespace kernelpad {

// UTF-8 with every line break as LF, as Python reads text, and without a byte order mark.
// Throws bad input that names the line of the first byte that is not text.
[[nodiscard]] std::string read_text_file(const fs::path& path, std::uint64_t limit);

}  // namespace kernelpad
