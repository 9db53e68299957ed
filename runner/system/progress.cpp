#include "runner/system/progress.hpp"

#include <iostream>

#include "common/text/utf8.hpp"

namespace kernelpad {

void log_progress(std::string_view line) {
    std::cerr << printable_line(line) + "\n";
}

}  // namespace kernelpad
