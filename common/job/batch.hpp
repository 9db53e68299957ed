#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "common/job/config.hpp"

// A batch is many jobs, its candidates, in one run. Each is tested, and then timed in rounds beside its baseline, if it
// has one. The files of a task are sent once, however many candidates it has.
namespace kernelpad {

inline constexpr std::size_t k_max_candidates = 1000;
// Up to this many candidates are timed in the same rounds, beside one baseline.
inline constexpr std::size_t k_candidates_in_group = 10;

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

// Makes a candidate's reason one line of at most 1000 bytes, which keeps a batch's result small.
[[nodiscard]] std::string brief_reason(std::string_view reason);

// validate() calls this.
void validate_batch(const Config& config);

}  // namespace kernelpad
