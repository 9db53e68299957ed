#pragma once

#include <string_view>

namespace kernelpad {

// One line on stderr. The log of a public repository is public: pass nothing that a submission chose.
void log_progress(std::string_view line);

}  // namespace kernelpad
