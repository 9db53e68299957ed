#include "runner/eval/scheduler.hpp"

#include <algorithm>
#include <set>

#include "common/base/limits.hpp"
#include "common/job/baseline.hpp"
#include "runner/eval/rounds.hpp"
#include "runner/system/cancellation.hpp"
#include "runner/system/host.hpp"
#include "runner/system/progress.hpp"

namespace kernelpad {
namespace {

// A process that has imported PyTorch needs a good part of this memory.
constexpr std::uint64_t k_memory_for_fork_server = 2 * k_gib;
// Compiling one of PyTorch's extensions takes up to about this much.
constexpr std::uint64_t k_cpus_for_build = 4;
constexpr std::uint64_t k_memory_for_build = 16 * k_gib;
constexpr std::size_t k_most_jobs_ahead = 8;

std::vector<BuildQueue::Item*> items_of(PlannedGroup& group) {
    std::vector<BuildQueue::Item*> items;
    std::ranges::transform(group.jobs, std::back_inserter(items), [](BuildQueue::Item& job) { return &job; });
    if (group.baseline) {
        items.push_back(&*group.baseline);
    }
    return items;
}

// Either all jobs of a group start warm or none does, so that their times compare.
std::vector<bool> choose_warm_groups(std::vector<PlannedGroup>& groups) {
    std::vector<bool> stays_warm;
    for (PlannedGroup& group : groups) {
        std::set<std::string> keys;
        std::size_t servers = 0;
        for (const BuildQueue::Item* item : items_of(group)) {
            servers += !item->sharing_key || keys.insert(*item->sharing_key).second ? 1 : 0;
        }
        stays_warm.push_back(servers <= room_for_fork_servers());
        // A fork server that is shared would stay.
        for (BuildQueue::Item* item : stays_warm.back() ? std::vector<BuildQueue::Item*>() : items_of(group)) {
            item->sharing_key.reset();
        }
    }
    return stays_warm;
}

std::vector<BuildQueue::Item> all_items(std::vector<PlannedGroup>& groups) {
    std::vector<BuildQueue::Item> items;
    for (PlannedGroup& group : groups) {
        for (const BuildQueue::Item* item : items_of(group)) {
            items.push_back(*item);
        }
    }
    return items;
}

BuildQueue::Limits build_limits() {
    const std::size_t ahead = std::clamp<std::size_t>(room_for_fork_servers() / 2, 1, k_most_jobs_ahead);
    const std::size_t at_once = std::min(usable_cpus() / k_cpus_for_build, usable_memory_bytes() / k_memory_for_build);
    return {.at_once = std::clamp<std::size_t>(at_once, 1, ahead), .ahead = ahead};
}

}  // namespace

std::size_t room_for_fork_servers() {
    static const std::size_t room = std::max<std::uint64_t>(usable_memory_bytes() / k_memory_for_fork_server, 2);
    return room;
}

BuildQueue::Item plan_job(std::string title, std::function<Config()> config, TimedJob::Stages stages, JobHost& host) {
    std::optional<std::string> key = host.sharing_key(config());
    return {std::move(title), std::move(config), stages, std::move(key)};
}

std::optional<BuildQueue::Item> plan_baseline(const std::function<Config()>& job, JobHost& host) {
    const std::optional<Baseline> baseline = job().baseline;
    if (!baseline) {
        return std::nullopt;
    }
    const auto config = [job] { return config_of_baseline(job()); };
    return plan_job("baseline: " + baseline->name, config, TimedJob::Stages::tests, host);
}

Scheduler::Scheduler(std::vector<PlannedGroup> groups, MakeJob make_job, std::optional<std::chrono::seconds> time_limit)
    : m_groups(std::move(groups)),
      m_stays_warm(choose_warm_groups(m_groups)),
      m_queue(all_items(m_groups), std::move(make_job), build_limits()) {
    if (time_limit) {
        m_deadline = std::chrono::steady_clock::now() + *time_limit;
    }
}

bool Scheduler::may_begin_job() const {
    return !m_has_begun ||
           (!cancellation_requested() && (!m_deadline || std::chrono::steady_clock::now() < *m_deadline));
}

std::unique_ptr<TimedJob> Scheduler::build_and_test(std::size_t index, const std::string& title, bool stays_warm) {
    if (!title.empty()) {
        log_progress(title);
    }
    m_has_begun = true;
    std::unique_ptr<TimedJob> job = m_queue.take(index);
    job->run_stages();
    if (job->has_passed() && !stays_warm) {
        job->save_memory();
    }
    return job;
}

std::optional<MeasuredGroup> Scheduler::measure_next_group(const OnFailure& on_failure) {
    if (m_next_group == m_groups.size() || !may_begin_job()) {
        return std::nullopt;
    }
    const bool stays_warm = m_stays_warm[m_next_group];
    const PlannedGroup& plan = m_groups[m_next_group++];
    const std::size_t first = m_next_item;
    m_next_item += plan.jobs.size() + (plan.baseline ? 1 : 0);

    const auto began = std::chrono::steady_clock::now();
    MeasuredGroup group;
    std::vector<TimedJob*> jobs;
    while (jobs.size() < plan.jobs.size() && may_begin_job()) {
        group.jobs.push_back(build_and_test(first + jobs.size(), plan.jobs[jobs.size()].title, stays_warm));
        jobs.push_back(group.jobs.back().get());
        if (on_failure && !jobs.back()->has_passed()) {
            on_failure(jobs.size() - 1, *jobs.back());
        }
    }
    if (plan.baseline && std::ranges::any_of(jobs, &TimedJob::has_passed) && !cancellation_requested()) {
        group.baseline = build_and_test(first + plan.jobs.size(), plan.baseline->title, stays_warm);
    }

    const auto tested = std::chrono::steady_clock::now();
    if (!plan.is_only_for_speedup || (group.baseline && group.baseline->has_passed())) {
        group.warning = run_rounds(jobs, group.baseline.get(), plan.rounds, plan.time_for_case);
    }
    std::ranges::for_each(jobs, &TimedJob::release);
    if (group.baseline) {
        group.baseline->release();
    }
    m_testing_time += tested - began;
    m_rounds_time += std::chrono::steady_clock::now() - tested;
    return group;
}

std::vector<TimedPhase> Scheduler::phases(bool is_warm) const {
    return {{"builds and tests", m_testing_time.count(), is_warm}, {"rounds", m_rounds_time.count(), is_warm}};
}

}  // namespace kernelpad
