#pragma once

#include <chrono>
#include <span>
#include <vector>

#include "launcher/batch/candidates.hpp"

// Decides which candidates go into which run.
namespace kernelpad {

// Each is an index into the batch's candidates.
using CandidateIndices = std::vector<std::size_t>;

// Deals the missing candidates out to `runs` even shares, or to more if they need different GPUs. A task's candidates
// stay together, since they share the timing of its baseline.
[[nodiscard]] std::vector<CandidateIndices> share_out(std::span<const Candidate> candidates, CandidateIndices missing,
                                                      std::size_t runs);

struct PackedRun {
    PreparedJob job;
    // There is a digest for each candidate in the job.
    std::vector<std::string> digests;
};

// Makes one run of as many candidates from the start of `share` as its limits allow. The run begins none of them after
// `time_limit`. Throws bad input if not even the first can be sent.
[[nodiscard]] PackedRun pack_run(std::span<const Candidate> candidates, std::span<const std::size_t> share,
                                 const fs::path& folder, const BatchRequest& request, std::chrono::seconds time_limit);

}  // namespace kernelpad
