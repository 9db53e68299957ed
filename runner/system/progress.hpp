#pragma once

#include <string_view>

namespace kernelpad {

// Writes one line to stderr. The log of a public repository is public, so pass nothing that a submission chose.
void log_progress(std::string_view line);

}  // namespace kernelpad
