#include "runner/system/progress.hpp"

#include <iostream>

#include "common/text/text.hpp"
#include "common/text/utf8.hpp"

namespace kernelpad {

void log_progress(std::string_view line) {
    // A line may quote a submission, and GitHub's runner takes these characters for a command anywhere in its log.
    std::cerr << replace_all(printable_line(line), "##[", "## [") + "\n";
}

}  // namespace kernelpad
