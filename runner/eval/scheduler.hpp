#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runner/eval/build_queue.hpp"
#include "runner/eval/job_host.hpp"

// A sweep, a gate, a job with a baseline and a batch are all measured here. Their jobs come in groups. A group's jobs
// are built and tested one by one, and then timed in the same rounds. A batch has many groups, and the others have one.
namespace kernelpad {

// A round times each case for this long. The built-in harnesses heed it, and a task's own may take its usual time. A
// gate's verdict must hold beside a busy neighbour, while a batch is there to get through many candidates.
inline constexpr std::chrono::milliseconds k_time_for_case{25};
inline constexpr std::chrono::milliseconds k_time_for_case_in_gate{50};
inline constexpr std::chrono::milliseconds k_time_for_case_in_batch{10};

struct PlannedGroup {
    std::vector<BuildQueue::Item> jobs;
    std::optional<BuildQueue::Item> baseline;
    Rounds rounds;
    std::chrono::milliseconds time_for_case = k_time_for_case;
    // The jobs' own stages time them, so without a baseline that passed they need no rounds.
    bool is_only_for_speedup = false;
};

[[nodiscard]] BuildQueue::Item plan_job(std::string title, std::function<Config()> config, TimedJob::Stages stages,
                                        JobHost& host);
// Returns nothing if the job has no baseline.
[[nodiscard]] std::optional<BuildQueue::Item> plan_baseline(const std::function<Config()>& job, JobHost& host);

struct MeasuredGroup {
    // These are in the order of the plan. Those that were never begun are missing at the end.
    std::vector<std::unique_ptr<TimedJob>> jobs;
    // It is null if none was planned, or if no job passed its own stages.
    std::unique_ptr<TimedJob> baseline;
    // This says that the time limit ended the rounds, or is "".
    std::string warning;
};

class Scheduler {
public:
    // No job but the first begins after `time_limit`.
    Scheduler(std::vector<PlannedGroup> groups, MakeJob make_job,
              std::optional<std::chrono::seconds> time_limit = std::nullopt);

    // Returns nothing once all groups are done, the time is up or the run is cancelled. `on_failure` is told at once of
    // each job that fails its own stages, and of that job's place in the group.
    using OnFailure = std::function<void(std::size_t place, const TimedJob& job)>;
    [[nodiscard]] std::optional<MeasuredGroup> measure_next_group(const OnFailure& on_failure = {});
    // Says where the time went so far.
    [[nodiscard]] std::vector<TimedPhase> phases(bool is_warm) const;

private:
    [[nodiscard]] bool may_begin_job() const;
    [[nodiscard]] std::unique_ptr<TimedJob> build_and_test(std::size_t index, const std::string& title,
                                                           bool stays_warm);

    std::vector<PlannedGroup> m_groups;
    // These say for each group whether the machine has the memory for all its fork servers.
    std::vector<bool> m_stays_warm;
    BuildQueue m_queue;
    std::optional<std::chrono::steady_clock::time_point> m_deadline;
    std::size_t m_next_group = 0;
    std::size_t m_next_item = 0;
    bool m_has_begun = false;
    std::chrono::duration<double> m_testing_time{};
    std::chrono::duration<double> m_rounds_time{};
};

// How many jobs of one group may keep a fork server of their own.
[[nodiscard]] std::size_t room_for_fork_servers();

}  // namespace kernelpad
