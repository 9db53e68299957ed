#include <doctest/doctest.h>
#include <fmt/core.h>

#include "common/job/excerpts.hpp"
#include "common/job/judge.hpp"
#include "common/job/labels.hpp"
#include "common/job/summary.hpp"
#include "common/text/utf8.hpp"

using namespace kernelpad;

namespace {

using ReportedLines = std::vector<std::pair<std::string, std::string>>;

constexpr const char* k_traceback =
    "Traceback (most recent call last):\n  File \"eval\", line 3, in <module>\n    x\nNameError: no x";

EvalResult stage_with(std::string key, Verdict verdict, const ReportedLines& lines = {}) {
    RunResult run{.passed = verdict == Verdict::passed, .command = "./eval", .exit_code = 1};
    for (const auto& [name, value] : lines) {
        run.result.set(name, value);
    }
    return {.key = std::move(key), .run = std::move(run), .verdict = verdict};
}

Result result_with(std::vector<EvalResult> runs) {
    const Verdict verdict = overall_verdict(runs);
    return {.success = true, .runs = std::move(runs), .verdict = verdict};
}

Result passing_result() {
    return result_with({stage_with("benchmark", Verdict::passed, {{"benchmark.0.mean", "5"}})});
}

Config config_with_work() {
    return {.mode = Mode::benchmark,
            .sources = {{"k.py", "text"}},
            .benchmarks = {Case{{"n", 1}, {"m", 2}}, Case{{"n", 3}, {"m", 4}}},
            .ranking_by = RankingBy::geom,
            .work = {{.bytes = 10}, {.bytes = 20}}};
}

std::vector<std::optional<double>> bytes_after_labelling(const Config& config, const ReportedLines& lines) {
    Result result = result_with({stage_with("benchmark", Verdict::passed, lines)});
    label_result(result, config);
    std::vector<std::optional<double>> bytes;
    for (const CaseResult& one : result.runs.front().cases()) {
        bytes.push_back(one.work.bytes);
    }
    return bytes;
}

}  // namespace

TEST_CASE("a crash in the second of four tests counts all four, and its exception is the cause") {
    EvalResult tests =
        stage_with("test", Verdict::crashed, {{"test-count", "4"}, {"test.0.status", "pass"}, {"test.1.spec", "n: 2"}});
    tests.reason = "exited with code 1";
    tests.run->err = fmt::format("chatter\n{}\n\nmore chatter\n", k_traceback);

    const Summary summary = summarize(result_with({tests}));

    CHECK(summary.outcome == JobOutcome::failed);
    CHECK(summary.title == "Crashed");
    CHECK(summary.stages.at(0).passed_cases == 1);
    CHECK(summary.stages.at(0).total_cases == 4);
    CHECK(summary.failures.at(0).cause == "NameError: no x; exited with code 1");
    CHECK(summary.failures.at(0).detail == k_traceback);
}

TEST_CASE("a traceback that was only logged is not the cause of a signal, a time-out or a wrong answer") {
    for (const Verdict verdict : {Verdict::crashed, Verdict::timed_out, Verdict::wrong_answer}) {
        EvalResult tests = stage_with("test", verdict);
        tests.reason = "the runner's reason";
        tests.run->err = k_traceback;
        tests.run->exit_code = verdict == Verdict::crashed ? -11 : 1;

        CHECK(explain_failure(tests).cause == "the runner's reason");
        CHECK(explain_failure(tests).detail_kind == DetailKind::standard_error);
    }
}

TEST_CASE("an exception that the submission caught and logged is not the cause of its exit") {
    EvalResult tests = stage_with("test", Verdict::crashed);
    tests.reason = "exited with code 1";
    tests.run->err = "Traceback (most recent call last):\n  File \"k.py\", line 3, in <module>\nKeyError: 1\n";

    CHECK(explain_failure(tests).cause == "exited with code 1");
    CHECK(explain_failure(tests).detail_kind == DetailKind::standard_error);
}

TEST_CASE("a refutation is told once, with its line breaks, and marks only the case that it is about") {
    for (const std::string place : {"test 1", "benchmark 0"}) {
        const std::string reason = fmt::format("refuted by the audit: in {} (n: 2), 3 differ\\nat 7", place);
        Result result = result_with(
            {stage_with("leaderboard", Verdict::wrong_answer,
                        {{"benchmark.0.mean", "5"}, {"benchmark.0.status", "fail"}, {"benchmark.0.error", reason}})});
        result.runs[0].reason = reason;
        result.audit = Audit{.status = AuditStatus::refuted, .reason = "3 differ"};
        const Summary summary = summarize(result);
        const bool is_about_benchmark = place == "benchmark 0";

        CHECK(summary.failures.at(0).cause == fmt::format("refuted by the audit: in {} (n: 2), 3 differ", place));
        CHECK(summary.failures.at(0).detail == "at 7");
        CHECK(summary.failures.at(0).case_index.has_value() == is_about_benchmark);
        CHECK(summary.audit_note.ends_with("The submission failed that check, so there is no score."));
        const json::object shown = cases_to_json(result.runs[0]).at(0).as_object();
        CHECK(shown.at("status") == (is_about_benchmark ? "fail" : "pass"));
        CHECK_FALSE(shown.contains("message"));
    }
}

TEST_CASE("the audit's note says whether the score stands, and its warning is not given twice") {
    Result result = passing_result();
    result.audit = Audit{.status = AuditStatus::confirmed, .max_gain = 1.1};
    CHECK(summarize(result).audit_note.ends_with("The score stands, and is at most 1.1 times too good."));

    result.audit = Audit{.status = AuditStatus::inconclusive, .reason = "too quick", .max_gain = 3.141};
    result.warnings = {"hot", audit_warning(*result.audit)};
    const Summary summary = summarize(result);
    CHECK(summary.audit_note.ends_with("stands, but it is verified only to within a factor of 3.15: too quick."));
    CHECK(summary.audit_warning == result.warnings[1]);
    CHECK(summary.warnings == std::vector<std::string>{"hot"});
}

TEST_CASE("a speed-up is worded by the side of 1 on which its bounds lie") {
    CHECK(speedup_note({2.314, 2.28, 2.35}, "reference") == "2.31 times as fast as the reference (2.28 to 2.35)");
    CHECK(speedup_note({0.5, 0.4, 0.8}, "old.py") == "2.00 times as slow as old.py (1.25 to 2.50)");
    CHECK(speedup_note({1.01, 0.99, 1.02}, "a.py") ==
          "No clear difference from a.py: 1.01 times as fast (0.99 to 1.02)");
    CHECK(speedup_note({250}, "a.py") == "250 times as fast as a.py (too few rounds to be sure)");
    CHECK(format_speedup({0.0123, 0.01, 0.2}) == "0.012x (0.01 to 0.20)");
}

TEST_CASE("a batch counts a candidate as faster only beyond the noise") {
    Result result{.success = true, .verdict = Verdict::passed};
    result.candidates = {{.verdict = Verdict::passed, .speedup = Speedup{2, 1.5, 3}},
                         {.verdict = Verdict::passed, .speedup = Speedup{1.01, 0.9, 1.1}},
                         {.verdict = Verdict::crashed}};

    CHECK(summarize(result).outcome == JobOutcome::passed);
    CHECK(summarize(result).batch_note == "3 candidates: 2 right, 1 right and faster");
}

TEST_CASE("the first failed case explains a wrong answer, and not a crash that followed it") {
    const ReportedLines lines{{"test.0.status", "pass"},
                              {"test.1.spec", "n: 2"},
                              {"test.1.status", "fail"},
                              {"test.1.error", "2 differ\\nat 7"},
                              {"test.2.status", "fail"}};
    const JobFailure wrong = explain_failure(stage_with("test", Verdict::wrong_answer, lines));

    CHECK(wrong.cause == "test 1 (n: 2) failed: 2 differ at 7");
    CHECK(wrong.case_index == 1);
    CHECK(wrong.detail == "2 differ\nat 7");
    CHECK(explain_failure(stage_with("test", Verdict::crashed, lines)).cause == "the harness ended with code 1");
}

TEST_CASE("a failed profile qualifies a pass, and comes after the failure that decided") {
    Result result = passing_result();
    result.runs.push_back(stage_with("profile.7", Verdict::timed_out));
    result.runs.push_back(stage_with("profile.8", Verdict::cancelled));
    CHECK(summarize(result).outcome == JobOutcome::partly_passed);
    CHECK(summarize(result).caveat == "the profile of benchmark 7 failed (timed out), and so did 1 more");

    result.verdict = Verdict::cancelled;
    result.error = "the job was cancelled";
    const Summary summary = summarize(result);
    CHECK(summary.outcome == JobOutcome::not_carried_out);
    REQUIRE(summary.failures.size() == 2);
    CHECK(summary.failures[0].stage == "profile.8");
    CHECK(summary.failures[0].cause == "the job was cancelled");
}

TEST_CASE("a sweep with a failed variant is no plain pass") {
    Result result = passing_result();
    result.variants = {{.name = "a", .verdict = Verdict::passed, .change = PairedChange{}, .is_within_noise = true},
                       {.name = "b", .verdict = Verdict::passed, .change = PairedChange{.percent = 9}}};
    CHECK(summarize(result).outcome == JobOutcome::passed);

    result.variants.push_back(
        {.name = "c", .verdict = Verdict::crashed, .runs = {stage_with("test", Verdict::crashed)}});
    const Summary summary = summarize(result);
    CHECK(summary.title == "Partly passed");
    CHECK(summary.caveat == "1 of 3 variants failed");
    CHECK(summary.failures.at(0).variant == "c");
    CHECK(summary.best_variant == "a");
    CHECK(summary.find_failure("test") == nullptr);
    CHECK(summary.variant_notes == std::vector<std::string>{"", "too few rounds to tell", ""});
}

TEST_CASE("a gate passes only if no case is slower or undecided") {
    Result result = passing_result();
    for (const auto& [gate, outcome] : {std::pair{Change::same, JobOutcome::passed},
                                        {Change::faster, JobOutcome::passed},
                                        {Change::slower, JobOutcome::gate_failed},
                                        {Change::undecided, JobOutcome::gate_undecided}}) {
        result.gate = gate;
        CHECK(summarize(result).outcome == outcome);
    }
    result.variants = {{.name = "base", .verdict = Verdict::compile_error},
                       {.name = "new", .verdict = Verdict::passed}};
    CHECK(summarize(result).caveat == "the base failed (compile error), so nothing could be compared");
}

TEST_CASE("a task whose checker is blind is no plain pass") {
    Result result = passing_result();
    result.task_check = TaskCheck{.status = TaskStatus::sound};
    CHECK(summarize(result).outcome == JobOutcome::passed);

    result.task_check->status = TaskStatus::blind;
    CHECK(summarize(result).outcome == JobOutcome::partly_passed);
    CHECK(summarize(result).caveat == "the task's checker accepts a wrong output");
}

TEST_CASE("a gate has its cases side by side, and no winner") {
    Result result = passing_result();
    result.gate = Change::same;
    result.variants = {{.name = "base", .verdict = Verdict::passed, .cases = {{"n: 1", {10}}}},
                       {.name = "new", .verdict = Verdict::passed, .cases = {{"n: 1", {20}}}}};
    const json::object summary = to_json(summarize(result));

    CHECK(summary.at("best_variant").is_null());
    CHECK(summary.at("compared_cases").at(0).at("change").at("percent").to_number<double>() == doctest::Approx(100));
}

TEST_CASE("a stage that never began is not shown, nor is a build that stands for the runner's own fault") {
    Result result = result_with({{.key = "test", .compilation = CompileResult{}, .run = RunResult{}}});
    result.error = "no compiler";
    CHECK(summarize(result).stages.empty());
    CHECK_FALSE(summarize(result).build_stage);

    result.error.clear();
    result.verdict = result.runs[0].verdict = Verdict::compile_error;
    result.runs[0].compilation->err = "k.cu(3): error";
    CHECK(summarize(result).build_stage == "test");
    CHECK(summarize(result).failures.at(0).detail == "k.cu(3): error");
}

TEST_CASE("a stored summary and stored cases cannot contradict the runs") {
    const json::object honest = to_json(result_with({stage_with("test", Verdict::crashed, {{"test.0.spec", "n: 1"}})}));
    for (const json::value& summary : {to_json(passing_result()).at("summary"), json::value(7), json::value()}) {
        json::object forged = honest;
        forged["summary"] = summary;
        forged["runs"].at("test").at("cases").at(0).at("status") = "pass";

        CHECK(write_json(to_json(result_from_json(forged, "forged"))) == write_json(honest));
    }
    Result claimed = result_with({stage_with("test", Verdict::wrong_answer)});
    claimed.verdict = Verdict::passed;
    CHECK(summarize(claimed).outcome != JobOutcome::passed);
}

TEST_CASE("a flood from the harness adds little to the result, and cuts no character in two") {
    std::string flood;
    for (int i = 0; i < 5000; ++i) {
        flood += "€";
    }
    ReportedLines lines;
    for (int i = 0; i < 100; ++i) {
        lines.emplace_back(fmt::format("test.{}.spec", i), flood);
        lines.emplace_back(fmt::format("test.{}.status", i), "fail");
        lines.emplace_back(fmt::format("test.{}.error", i), flood);
    }
    const Result result = result_with({stage_with("test", Verdict::wrong_answer, lines)});

    CHECK(write_json(to_json(summarize(result))).size() < 8000);
    CHECK(write_json(cases_to_json(result.runs[0])).size() < 400'000);
    CHECK_FALSE(find_invalid_utf8(start_of(flood, 1024)));
    CHECK_FALSE(find_invalid_utf8(both_ends_of(flood, 10, 1000)));
}

TEST_CASE("a case's work goes by its spec, whatever number the harness gave it") {
    using Bytes = std::vector<std::optional<double>>;
    const Config config = config_with_work();

    CHECK(bytes_after_labelling(config, {{"benchmark.0.spec", "m:4;n: 3"}}) == Bytes{20});
    CHECK(bytes_after_labelling(config, {{"benchmark.0.spec", "n: 3; m: 4"}, {"benchmark.1.spec", "n: 1; m: 2"}}) ==
          Bytes{20, 10});
    CHECK(bytes_after_labelling(config, {{"benchmark.0.spec", "small"}, {"benchmark.1.mean", "5"}}) == Bytes{10, 20});
    CHECK(bytes_after_labelling(config, {{"benchmark.0.spec", "small"}}) == Bytes{std::nullopt});
}

TEST_CASE("a config without its inputs keeps no source, and still gives each case its work") {
    Config config = config_with_work();
    config.variants = {{"a", {{"sources", {{"k.py", "other text"}}}}}};

    forget_inputs(config);

    CHECK(config.sources.empty());
    CHECK(config.variants.at(0).changes.empty());
    CHECK(bytes_after_labelling(config, {{"benchmark.0.spec", "n: 3; m: 4"}}).at(0) == 20);
}
