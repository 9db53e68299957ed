#include "launcher/task/directives.hpp"

#include "common/text.hpp"

namespace kernelpad {
namespace {

std::string_view take_word(std::string_view& line) {
    line = trim(line);
    const std::string_view word = line.substr(0, line.find_first_of(" \t"));
    line.remove_prefix(word.size());
    return word;
}

}  // namespace

std::optional<GpuDirective> find_gpu_directive(std::string_view submission) {
    std::optional<GpuDirective> directive;
    std::size_t number = 0;
    for (std::string_view line : split_lines(submission)) {
        ++number;
        if (const std::string_view marker = take_word(line); marker != "#!POPCORN" && marker != "//!POPCORN") {
            continue;
        }
        if (const std::string keyword = to_lower(take_word(line)); keyword == "gpu" || keyword == "gpus") {
            directive = GpuDirective{std::string(take_word(line)), number};
        }
    }
    return directive;
}

}  // namespace kernelpad
