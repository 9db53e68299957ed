#include "runner/eval/timing_warnings.hpp"

#include <doctest/doctest.h>

namespace kernelpad {
namespace {

using ReportedFigures = std::vector<std::pair<std::string, std::string>>;

// Each benchmark has a mean of 1000 ns and the given figures.
std::vector<std::string> warnings_for_figures(const std::vector<ReportedFigures>& benchmarks) {
    EvalResult run{.key = "leaderboard", .run = RunResult{}};
    for (std::size_t i = 0; i < benchmarks.size(); ++i) {
        const std::string prefix = "benchmark." + std::to_string(i) + ".";
        run.run->result.set(prefix + "mean", "1000");
        for (const auto& [key, value] : benchmarks[i]) {
            run.run->result.set(prefix + key, value);
        }
    }
    return timing_warnings(run);
}

TEST_CASE("steady times, and a harness that reports only means, get no warning") {
    CHECK(warnings_for_figures({{{"runs", "10"}, {"std", "50"}, {"err", "16"}}, {}}).empty());
}

TEST_CASE("a warning names the benchmarks that have few runs") {
    const auto warnings = warnings_for_figures({{{"runs", "3"}}, {{"runs", "50"}}, {{"runs", "9"}}});

    REQUIRE(warnings.size() == 1);
    CHECK(warnings[0].starts_with("the time of benchmarks 0, 2 rests on few runs"));
}

TEST_CASE("runs are scattered if the mean is unsure, or if they lie far apart") {
    for (const ReportedFigures& figures : {ReportedFigures{{"runs", "20"}, {"std", "200"}, {"err", "45"}},
                                           ReportedFigures{{"runs", "2000"}, {"std", "800"}, {"err", "18"}}}) {
        const auto warnings = warnings_for_figures({figures});

        REQUIRE(warnings.size() == 1);
        CHECK(warnings[0].starts_with("the time of benchmark 0 rests on scattered runs"));
    }
}

}  // namespace
}  // namespace kernelpad
