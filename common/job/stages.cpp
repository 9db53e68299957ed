#include "common/job/stages.hpp"

#include <algorithm>

#include <fmt/core.h>

namespace kernelpad {

std::vector<Stage> plan_stages(const Config& config) {
    std::vector<Case> timed = config.benchmarks;
    if (config.ranking_by == RankingBy::last && !timed.empty()) {
        timed.erase(timed.begin(), timed.end() - 1);
    }

    std::vector<Stage> stages;
    if (config.mode == Mode::test || is_ranked(config.mode)) {
        stages.push_back({"test", Mode::test, config.tests, config.test_timeout});
    }
    if (config.mode == Mode::benchmark || is_ranked(config.mode)) {
        stages.push_back({"benchmark", Mode::benchmark, timed, config.benchmark_timeout});
    }
    if (is_ranked(config.mode)) {
        stages.push_back({"leaderboard", Mode::leaderboard, timed, config.ranked_timeout});
    }
    if (config.mode == Mode::profile || config.profile.after_benchmarks) {
        const std::vector<std::size_t>& chosen = config.profile.benchmarks;
        for (std::size_t index = 0; index < config.benchmarks.size(); ++index) {
            if (chosen.empty() || std::ranges::count(chosen, index) > 0) {
                stages.push_back({fmt::format("profile.{}", index), Mode::profile,
                                  std::vector(1, config.benchmarks[index]), config.benchmark_timeout, index});
            }
        }
    }
    return stages;
}

std::chrono::seconds longest_job_time(const Config& config) {
    std::chrono::seconds total = k_build_timeout;
    for (const Stage& stage : plan_stages(config)) {
        total += stage.timeout * (stage.harness_mode == Mode::profile ? k_max_profile_passes : 1);
    }
    return total;
}

}  // namespace kernelpad
