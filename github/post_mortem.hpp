#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "github/client.hpp"

namespace kernelpad::github {

// What went wrong in a run that has ended, as lines to show: the job, its step, and `log_lines` of its log.
Async<std::string> post_mortem(std::shared_ptr<Client> client, std::uint64_t run_id, std::size_t log_lines);

// The last lines, without their timestamps. If the last error came before them, the lines that led up to it take
// the place of most: a log usually ends in clean-up.
[[nodiscard]] std::vector<std::string> log_excerpt(std::string_view log, std::size_t count);

}  // namespace kernelpad::github
