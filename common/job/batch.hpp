#pragma once

#include <functional>
#include <span>

#include "common/job/config.hpp"

// A batch is many jobs, its candidates, in one run. Each is tested, and then timed in rounds beside its baseline, if it
// has one. The files of a task are sent once, however many candidates it has.
namespace kernelpad {

inline constexpr std::size_t k_max_candidates = 1000;
// A candidate's reason is cut to this many bytes, which keeps a batch's result small.
inline constexpr std::size_t k_max_candidate_reason_bytes = 1000;

// Packs at least one job, each of them without variants. The first gives all of them its mode, runtime and rounds. The
// mode is benchmark or leaderboard. Call validate() on the answer.
[[nodiscard]] Config make_batch(std::span<const Config> jobs);

// Unpacks the jobs of a batch, which must outlive this.
class BatchJobs {
public:
    explicit BatchJobs(const Config& batch);

    [[nodiscard]] std::size_t size() const { return m_batch.candidates.size(); }
    // Throws bad input that names the candidate.
    [[nodiscard]] Config at(std::size_t index) const;

private:
    const Batch& m_batch;
    json::object m_first;
};

// Calls `visit` with the job of each variant and each candidate. A plain job has none.
void for_each_inner_job(const Config& config, const std::function<void(const Config&)>& visit);

// validate() calls this.
void validate_batch(const Config& config);

}  // namespace kernelpad
