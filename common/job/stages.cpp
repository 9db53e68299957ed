#include "common/job/stages.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "common/job/variants.hpp"

namespace kernelpad {
namespace {

std::vector<Case> timed_benchmarks(const Config& config) {
    const bool only_last = config.ranking_by == RankingBy::last && !config.benchmarks.empty();
    return only_last ? std::vector(1, config.benchmarks.back()) : config.benchmarks;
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

}  // namespace

std::vector<Stage> plan_stages(const Config& config) {
    std::vector<Stage> stages;
    if (config.tests_first && config.mode == Mode::benchmark) {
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
    if (!config.variants.empty()) {
        // The last round may begin just before the time limit, so each variant gets one round beyond it.
        std::chrono::seconds all = config.rounds.time_limit;
        for (const Variant& variant : config.variants) {
            Config own = config_of(config, variant);
            own.benchmark_timeout = round_stage(own).timeout;
            all += longest_job_time(own) + own.test_timeout;
        }
        return all;
    }
    std::chrono::seconds total = k_build_timeout;
    std::chrono::seconds longest{};
    for (const Stage& stage : plan_stages(config)) {
        longest = std::max(longest, stage.timeout);
        total += stage.timeout * row_of(stage.kind).max_starts;
    }
    // One stage may be tried again, cold or without its sanitizer.
    total += longest;
    // The audit is brief unless it doubts a time. It then runs the ranked stage again, twice at most.
    return total + (is_ranked(config.mode) ? 3 * (config.ranked_timeout + k_audit_margin) : std::chrono::seconds(0));
}

}  // namespace kernelpad
