#include "runner/eval/batch_job.hpp"

#include <algorithm>
#include <map>
#include <set>

#include <fmt/format.h>

#include "common/base/crypto.hpp"
#include "common/job/baseline.hpp"
#include "common/job/batch.hpp"
#include "common/job/candidate_line.hpp"
#include "common/text/utf8.hpp"
#include "runner/eval/scheduler.hpp"
#include "runner/eval/speedups.hpp"
#include "runner/system/cancellation.hpp"
#include "runner/system/progress.hpp"

namespace kernelpad {
namespace {

// Without a baseline there is nothing to bound, and the median of three rounds leaves out one that was disturbed.
constexpr std::uint64_t k_rounds_without_baseline = 3;
constexpr std::size_t k_max_task_name_width = 255;

struct BatchPlan {
    std::vector<PlannedGroup> groups;
    // These are the indices of each group's candidates.
    std::vector<std::vector<std::size_t>> indices;
};

bool has_room(const PlannedGroup& group) {
    // Half of the room is left to the jobs that are built ahead.
    const auto alone = std::ranges::count_if(group.jobs, [](const BuildQueue::Item& job) { return !job.sharing_key; });
    return group.jobs.size() < k_candidates_in_group && std::cmp_less(alone, room_for_fork_servers() / 2);
}

// Candidates with the same baseline come together, so that its build and its rounds serve them all.
BatchPlan plan_batch(const Config& batch, const BatchJobs& jobs, JobHost& host) {
    BatchPlan plan;
    std::map<std::string, std::size_t> open_groups;
    for (std::size_t index = 0; index < jobs.size(); ++index) {
        const auto config = [&jobs, index] { return jobs.at(index); };
        const Config job = config();
        const std::string identity = job.baseline ? sha256_hex(write_json(to_json(config_of_baseline(job)))) : "";
        if (!job.baseline || !open_groups.contains(identity) || !has_room(plan.groups[open_groups[identity]])) {
            open_groups[identity] = plan.groups.size();
            plan.indices.emplace_back();
            Rounds rounds = batch.rounds;
            rounds.max = job.baseline ? rounds.max : std::min(rounds.max, k_rounds_without_baseline);
            plan.groups.push_back(
                {.baseline = plan_baseline(config, host), .rounds = rounds, .time_for_case = k_time_for_case_in_batch});
        }
        const std::string title = fmt::format("candidate {} of {}: {}", index + 1, jobs.size(),
                                              job.submission_name.empty() ? job.submission : job.submission_name);
        const auto stages = is_ranked(batch.mode) ? TimedJob::Stages::all : TimedJob::Stages::tests;
        plan.groups[open_groups[identity]].jobs.push_back(plan_job(title, config, stages, host));
        plan.indices[open_groups[identity]].push_back(index);
    }
    return plan;
}

CandidateResult result_of_candidate(std::size_t index, const TimedJob& job, const TimedJob* baseline) {
    CandidateResult candidate{.index = index,
                              .verdict = job.verdict(),
                              .reason = job.reason(),
                              .time_ns = job.time_ns(),
                              .speedup = speedup_of(job, baseline)};
    if (job.has_passed()) {
        candidate.score_seconds = job.result().score_seconds;
        candidate.reason = baseline != nullptr ? why_no_speedup(job, *baseline) : "";
    }
    if (job.result().audit) {
        candidate.audit = job.result().audit->status;
    }
    candidate.reason = brief_reason(candidate.reason);
    return candidate;
}

// A candidate whose rounds were cut short by a cancellation is not done.
void add_if_done(std::vector<CandidateResult>& candidates, std::size_t index, const TimedJob& job,
                 const TimedJob* baseline) {
    if (job.verdict() == Verdict::cancelled || (job.has_passed() && cancellation_requested())) {
        return;
    }
    CandidateResult& added = candidates.emplace_back(result_of_candidate(index, job, baseline));
    // The names would make the line too long, and its reader knows them.
    log_progress(candidate_line(added));
    added.task = printable_line(job.config().task_name, k_max_task_name_width);
    added.submission = job.result().submission.value_or(SubmissionLabel()).name;
    added.label = job.config().label;
}

// A candidate's own warnings would make the result grow with the batch, so only those of the machine are kept.
void describe_machine_from(const Result& own, Result& result) {
    result.system = own.system;
    result.machine = own.machine;
    result.isolation = own.isolation;
    result.timing.start = own.timing.start;
    result.timing.why_cold = own.timing.why_cold;
    result.warnings = own.warnings;
    if (own.audit) {
        std::erase(result.warnings, audit_warning(*own.audit));
    }
}

}  // namespace

Result evaluate_batch(const Config& batch, JobHost& host, const MakeJob& make_job) {
    const BatchJobs jobs(batch);
    BatchPlan plan = plan_batch(batch, jobs, host);
    Scheduler scheduler(std::move(plan.groups), make_job, batch.batch->time_limit);

    Result result{.success = true, .verdict = Verdict::passed, .task = {.mode = std::string(name_of(batch.mode))}};
    std::vector<CandidateResult>& candidates = result.candidates.emplace();
    bool has_seen_pass = false;
    for (const std::vector<std::size_t>& indices : plan.indices) {
        const std::optional<MeasuredGroup> group = scheduler.measure_next_group(
            [&](std::size_t place, const TimedJob& job) { add_if_done(candidates, indices[place], job, nullptr); });
        for (std::size_t place = 0; group && place < group->jobs.size(); ++place) {
            const TimedJob& job = *group->jobs[place];
            // A job that passed has found out the most about the machine.
            if (!has_seen_pass) {
                describe_machine_from(job.result(), result);
                has_seen_pass = job.result().verdict == Verdict::passed;
            }
            if (job.result().verdict == Verdict::passed) {
                add_if_done(candidates, indices[place], job, group->baseline.get());
            }
        }
    }
    std::ranges::sort(candidates, {}, &CandidateResult::index);
    if (!candidates.empty() &&
        std::cmp_equal(std::ranges::count(candidates, Verdict::no_device, &CandidateResult::verdict),
                       candidates.size())) {
        result.verdict = Verdict::no_device;
    }
    result.timing.phases = scheduler.phases(result.timing.start == "warm");
    return result;
}

}  // namespace kernelpad
