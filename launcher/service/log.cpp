#include "launcher/service/log.hpp"

#include <cstdio>

#include <fmt/core.h>

#include "common/async/async.hpp"
#include "common/text/utf8.hpp"

namespace kernelpad::service {

void log(std::string_view text) {
    constexpr std::size_t longest_line = 1000;
    const std::string line = fmt::format("{} {}\n", format_time(wall_now()), printable_line(text, longest_line));
    // A log that cannot be written, as on a full disk, must not stop the jobs.
    std::fwrite(line.data(), 1, line.size(), stderr);
}

}  // namespace kernelpad::service
