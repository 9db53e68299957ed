#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "common/job/result.hpp"

// The runner logs a line for each candidate of a batch as soon as that is finished. The launcher reads the log of a
// local run as it grows, and so keeps these results even if the run never ends.
namespace kernelpad {

void declare(Keys& keys, CandidateResult& candidate);

[[nodiscard]] std::string candidate_line(const CandidateResult& candidate);
// Gives nothing for any other line, or for one that was cut.
[[nodiscard]] std::optional<CandidateResult> parse_candidate_line(std::string_view line);

}  // namespace kernelpad
