#pragma once

#include <optional>
#include <string>
#include <vector>

#include "launcher/batch/manifest.hpp"
#include "launcher/task/prepared_job.hpp"

namespace kernelpad {

// The options of a batch, which apply to every candidate.
struct BatchRequest {
    // It names no task and no submission. Each of its sizes applies to the problems that have that name.
    JobRequest job;
    Rounds rounds;
    std::vector<Gpu> gpus;
    // This is the service's address, or "".
    std::string server;
};

// A line of the manifest whose files have been read. It does not keep them, since there may be many thousands.
struct Candidate {
    // Its sizes include those of the request.
    ManifestEntry entry;
    // The digest covers all that the result depends on: the files, the options, and where the job runs.
    std::string digest;
    // Only candidates with the same GPU can share a run.
    std::string gpu;
    // This says why no job can be made of the line, if that is so.
    std::string fault;
};

struct CandidateJob {
    PreparedJob job;
    std::string digest;
};

// Reads every candidate's files. A fault of one line stays with its candidate. Throws bad input if an option is wrong,
// or if every line is.
[[nodiscard]] std::vector<Candidate> read_candidates(const Manifest& manifest, const BatchRequest& request,
                                                     const OnWarnings& warn);

// Makes a candidate's job from its files as they are now. Throws bad input that names its line.
[[nodiscard]] CandidateJob prepare_candidate(const ManifestEntry& entry, const fs::path& folder,
                                             const BatchRequest& request, const OnWarnings& warn);

// Returns the message and the hint on one line.
[[nodiscard]] std::string reason_of(const Error& error);

}  // namespace kernelpad
