#include "common/job/stages.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "common/job/batch.hpp"

namespace kernelpad {
namespace {

std::vector<Case> timed_benchmarks(const Config& config) {
    std::vector<Case> cases;
    for (const std::size_t index : timed_benchmark_indices(config)) {
        cases.push_back(config.benchmarks[index]);
    }
    return cases;
}

void add_stages(StageKind kind, const Config& config, std::vector<Stage>& stages) {
    const std::string key(name_of(kind));
    switch (kind) {
    case StageKind::compile:
        stages.push_back({key, kind});
        return;
    case StageKind::test:
        stages.push_back({key, kind, config.tests, config.test_timeout});
        return;
    case StageKind::benchmark:
        stages.push_back({key, kind, timed_benchmarks(config), config.benchmark_timeout});
        return;
    case StageKind::leaderboard:
        stages.push_back({key, kind, timed_benchmarks(config), config.ranked_timeout});
        return;
    case StageKind::profile:
        for (std::size_t index = 0; index < config.benchmarks.size(); ++index) {
            if (config.profile.benchmarks.empty() || std::ranges::count(config.profile.benchmarks, index) > 0) {
                stages.push_back({fmt::format("{}.{}", key, index), kind, std::vector(1, config.benchmarks[index]),
                                  config.benchmark_timeout, index});
            }
        }
        return;
    }
}

std::vector<StageKind> stage_kinds_of(Mode mode) {
    switch (mode) {
    case Mode::compile:
        return {StageKind::compile};
    case Mode::test:
        return {StageKind::test};
    case Mode::benchmark:
        return {StageKind::benchmark};
    case Mode::leaderboard:
    case Mode::private_:
        return {StageKind::test, StageKind::benchmark, StageKind::leaderboard};
    case Mode::profile:
        return {StageKind::profile};
    }
    unreachable();
}

std::chrono::seconds longest_stages_time(const Config& config) {
    std::chrono::seconds total = k_build_timeout;
    std::chrono::seconds longest{};
    for (const Stage& stage : plan_stages(config)) {
        longest = std::max(longest, stage.timeout);
        total += stage.timeout * row_of(stage.kind).max_starts;
    }
    // One stage may be tried again, cold or without its sanitizer.
    total += longest;
    // The last explored input may begin just before the limit, and a failure is tried without the submission.
    total += inputs_to_explore(config) > 0 ? exploration_time(config) + (4 * longest) : std::chrono::seconds(0);
    total += config.checks_task ? config.test_timeout + config.ranked_timeout : std::chrono::seconds(0);
    // The audit is brief unless it doubts a time. It then runs the ranked stage again, twice at most.
    return total + (is_ranked(config.mode) ? 3 * (config.ranked_timeout + k_audit_margin) : std::chrono::seconds(0));
}

// The last round may begin just before the time limit, so each job gets one round beyond it.
std::chrono::seconds longest_time_in_rounds(Config job) {
    job.tests_first = true;
    const bool has_own_stages = is_ranked(job.mode) || job.profile.after_benchmarks;
    job.mode = has_own_stages ? job.mode : Mode::test;
    return longest_stages_time(job) + (2 * round_stage(job).timeout);
}

}  // namespace

std::vector<std::size_t> timed_benchmark_indices(const Config& config) {
    const std::vector<std::size_t>& chosen = config.timed_benchmarks;
    std::vector<std::size_t> indices;
    for (std::size_t index = 0; index < config.benchmarks.size(); ++index) {
        const bool is_usual = config.ranking_by != RankingBy::last || index == config.benchmarks.size() - 1;
        if (chosen.empty() ? is_usual : std::ranges::count(chosen, index) > 0) {
            indices.push_back(index);
        }
    }
    return indices;
}

std::uint64_t inputs_to_explore(const Config& config) {
    return std::max(config.explore, is_ranked(config.mode) ? config.ranked_explore : 0);
}

std::chrono::seconds exploration_time(const Config& config) {
    return config.test_timeout + std::chrono::seconds(inputs_to_explore(config));
}

std::vector<Stage> plan_stages(const Config& config) {
    std::vector<Stage> stages;
    if ((config.tests_first || config.explore > 0) && config.mode == Mode::benchmark) {
        add_stages(StageKind::test, config, stages);
    }
    for (const StageKind kind : stage_kinds_of(config.mode)) {
        add_stages(kind, config, stages);
    }
    if (config.profile.after_benchmarks && config.mode != Mode::profile) {
        add_stages(StageKind::profile, config, stages);
    }
    return stages;
}

Stage round_stage(const Config& variant) {
    return {std::string(name_of(StageKind::benchmark)), StageKind::leaderboard, timed_benchmarks(variant),
            variant.ranked_timeout};
}

std::chrono::seconds longest_job_time(const Config& config) {
    if (!config.batch && config.variants.empty() && !config.baseline) {
        return longest_stages_time(config);
    }
    if (config.batch) {
        // The last candidate may begin just before the time limit, and its group's baseline and rounds come after it.
        std::chrono::seconds longest{};
        for_each_inner_job(config, [&](const Config& job) {
            const auto others = static_cast<int>(std::min(config.batch->candidates.size(), k_candidates_in_group));
            longest = std::max(longest, (2 * longest_time_in_rounds(job)) + (others * job.ranked_timeout));
        });
        return config.batch->time_limit + config.rounds.time_limit + longest;
    }
    std::chrono::seconds all = config.rounds.time_limit;
    for_each_inner_job(config, [&](const Config& variant) { all += longest_time_in_rounds(variant); });
    const int others = (config.variants.empty() ? 1 : 0) + (config.baseline ? 1 : 0);
    return all + (others * longest_time_in_rounds(config));
}

}  // namespace kernelpad
