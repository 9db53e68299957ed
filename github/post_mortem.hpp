#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "github/client.hpp"

namespace kernelpad::github {

// Describes what went wrong in a run that has ended: the job, its step, and `log_lines` lines of its log.
Async<std::string> post_mortem(std::shared_ptr<Client> client, std::uint64_t run_id, std::size_t log_lines);

// Returns the last lines of the log, without their timestamps. A log usually ends with clean-up, so if the last error
// came earlier, the lines that lead up to it replace most of them.
[[nodiscard]] std::vector<std::string> log_excerpt(std::string_view log, std::size_t count);

}  // namespace kernelpad::github
