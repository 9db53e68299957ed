#include "runner/eval/stage_verdict.hpp"

#include <csignal>

#include <doctest/doctest.h>
#include <fmt/format.h>

#include "common/text/text.hpp"
#include "runner/eval/result_parser.hpp"

namespace kernelpad {
namespace {

// "<verdict>: <reason>" for a stage of one case. A bar stands for a line break.
std::string judged(StageKind kind, std::string_view lines, const Ending& ending = Exited{0}) {
    ResultParser parser;
    parser.feed(replace_all(lines, "|", "\n"));
    const Stage stage{.kind = kind, .cases = {Case{{"n", 1}}}, .benchmark_index = 3};
    const Judgement judgement = judge_stage(stage, ending, parser.finish());
    return fmt::format("{}: {}", name_of(judgement.verdict), judgement.reason);
}

TEST_CASE("a mean must be a positive, finite number") {
    CHECK(judged(StageKind::benchmark, "benchmark-count: 1|benchmark.0.mean: 1e3|check: pass") == "passed: ");
    for (const char* mean : {"0", "-0", "-5", "nan", "inf", "1e999", "fast", ""}) {
        CAPTURE(mean);
        CHECK(
            judged(StageKind::leaderboard, fmt::format("benchmark-count: 1|benchmark.0.mean: {}|check: pass", mean)) ==
            "invalid_result: benchmark 0 (n: 1) has a mean that is not a positive, finite number");
    }
    CHECK(judged(StageKind::benchmark, "benchmark-count: 1|benchmark.0.mean: 1|benchmark.0.err: x|check: pass") ==
          "invalid_result: benchmark 0 (n: 1) has no number under 'err'");
}

TEST_CASE("a case that the stage does not have is no pass, since it would leave no score") {
    for (const char* stray : {"spec: n: 2", "mean: 5", "status: pass"}) {
        CAPTURE(stray);
        CHECK(judged(StageKind::leaderboard,
                     fmt::format("benchmark-count: 1|benchmark.0.mean: 1|benchmark.7.{}|check: pass", stray)) ==
              "invalid_result: the harness reported benchmark 7, and the stage has only 1");
    }
}

TEST_CASE("check: pass outweighs neither a case nor the exit status") {
    const std::string passing = "test-count: 1|test.0.status: pass|check: pass";
    CHECK(judged(StageKind::test, passing) == "passed: ");
    CHECK(judged(StageKind::test, "test-count: 1|test.0.status: fail|check: pass") == "wrong_answer: ");
    CHECK(judged(StageKind::test, "test-count: 1|check: pass") == "invalid_result: test 0 (n: 1) has no status");
    CHECK(judged(StageKind::test, passing, Exited{112}).starts_with("wrong_answer"));
    CHECK(judged(StageKind::test, passing, Signalled{SIGABRT}) ==
          "crashed: killed by SIGABRT in the test stage, after test 0 (n: 1)");
}

TEST_CASE("a harness that exits with the runner's own code has not timed out") {
    CHECK(judged(StageKind::test, "", Exited{114}) ==
          "crashed: exited with code 114 in the test stage, before the first case");
}

TEST_CASE("reported cases are matched with the task's by their specs") {
    const Stage stage{.kind = StageKind::leaderboard, .cases = {Case{{"n", 1}}, Case{{"n", 2}}, Case{{"n", 2}}}};
    const auto report = [&](const std::vector<std::string>& specs, std::size_t count) {
        ResultLines lines;
        lines.set("benchmark-count", std::to_string(count));
        for (std::size_t i = 0; i < specs.size(); ++i) {
            lines.set(fmt::format("benchmark.{}.spec", i), specs[i]);
            lines.set(fmt::format("benchmark.{}.mean", i), "5");
        }
        lines.set("check", "pass");
        return replace_all(cases_file(as_reported(stage, lines).cases), "\n", "|") +
               judge_stage(stage, Exited{0}, lines).reason;
    };
    CHECK(report({"n: 2", "n:1", "n: 2"}, 3) == "n: 2|n: 1|n: 2|");
    CHECK(report({"n: 2"}, 1) == "n: 2|");
    CHECK(report({"{'n': 1}", "{'n': 2}", "{'n': 2}"}, 3) == "n: 1|n: 2|n: 2|");
    CHECK(report({"n: 3"}, 1) == "n: 1|n: 2|n: 2|benchmark-count is missing or is not 3");
    CHECK(report({}, 0) == "n: 1|n: 2|n: 2|benchmark-count is missing or is not 3");
    CHECK(report({"n: 1"}, 3) == "n: 1|n: 2|n: 2|benchmark 1 (n: 2) has no mean");
    CHECK(report({"n: 1", "n: 1", "n: 2"}, 3) ==
          "n: 1|n: 2|n: 2|benchmark 1 (n: 2) is reported under the spec of another case");
}

TEST_CASE("a ranked case that is reported as a failed test is a wrong answer") {
    CHECK(judged(StageKind::leaderboard, "test-count: 1|test.0.status: fail") == "wrong_answer: ");
}

TEST_CASE("a profile stage needs no times and is named by its benchmark") {
    CHECK(judged(StageKind::profile, "check: pass") == "passed: ");
    CHECK(judged(StageKind::profile, "benchmark.0.spec: x", TimedOut{std::chrono::seconds(5)}) ==
          "timed_out: timed out after 5 s in the profile stage, in benchmark 3 (n: 1)");
}

}  // namespace
}  // namespace kernelpad
