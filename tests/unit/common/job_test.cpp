#include <doctest/doctest.h>

#include "common/job/judge.hpp"
#include "common/job/payload.hpp"
#include "common/job/stages.hpp"
#include "tests/unit/support.hpp"

using namespace kernelpad;

namespace {

Config config_with(std::string_view changes) {
    json::value document = parse_json(R"({"lang": "cu", "mode": "test", "sources": {"eval.cu": "é"},
        "tests": [{"n": 1}], "benchmarks": [{"n": 2}, {"n": 3}], "ranked_timeout": 600})",
                                      "config");
    const json::value changed = parse_json(changes, "changes");
    for (const auto& [key, value] : changed.as_object()) {
        document.as_object()[key] = value;
    }
    return config_from_json(document);
}

std::string planned(std::string_view changes) {
    std::string text;
    for (const Stage& stage : plan_stages(config_with(changes))) {
        text += stage.key + " " + std::to_string(stage.timeout.count()) + " " + cases_file(stage.cases);
    }
    return text;
}

Result ranked_result(std::initializer_list<const char*> means) {
    RunResult run{.success = true, .passed = true};
    std::size_t count = 0;
    for (const char* mean : means) {
        run.result.set("benchmark." + std::to_string(count++) + ".mean", mean);
    }
    run.result.set("benchmark-count", std::to_string(count));
    Result result;
    result.runs.push_back({.key = "leaderboard", .run = run});
    return result;
}

}  // namespace

TEST_CASE("each mode plans kernelbot's stages") {
    CHECK(planned("{}") == "test 180 n: 1\n");
    CHECK(planned(R"({"mode": "private"})") == "test 180 n: 1\nbenchmark 180 n: 3\nleaderboard 600 n: 3\n");
    CHECK(planned(R"({"mode": "benchmark", "ranking_by": "geom"})") == "benchmark 180 n: 2\nn: 3\n");
    CHECK(planned(R"({"mode": "profile"})") == "profile.0 180 n: 2\nprofile.1 180 n: 3\n");
    CHECK(planned(R"({"mode": "benchmark", "profile": true, "profile_benchmarks": [1, 1]})") ==
          "benchmark 180 n: 3\nprofile.1 180 n: 3\n");
    CHECK(planned(R"({"mode": "compile"})") == "compile 0 ");
}

TEST_CASE("a config survives its payload") {
    const Config config = config_with(R"({"mode": "profile", "arch": "90a", "headers": {"a/b.h": ""}, "seed": -1,
        "defines": {"A": null, "B": 1}, "libraries": ["m"], "compile_flags": ["-O1"], "include_dirs": ["a"],
        "profiler": "ncu", "trace_id": "x-{index}", "trace_ids": ["\"\n"], "trace_metadata": [], "runtime": "CUDA"})");
    const Config back = decode_payload(encode_payload(config) + "\n");

    CHECK(write_json(to_json(back)) == write_json(to_json(config)));
    CHECK(back.profile.metadata.empty());
    CHECK(back.profile.trace_ids.at(0) == "\"\n");
    CHECK(back.defines.at(1).value == "1");
}

TEST_CASE("a config that no runner could act on is refused with the cause") {
    CHECK_ERROR(config_with(R"({"sources": {"../eval.cu": ""}})"), "'../eval.cu' leaves the folder");
    CHECK_ERROR(config_with(R"({"sources": {"-o.cu": ""}})"), "taken for an option");
    CHECK_ERROR(config_with(R"({"headers": {"eval.cu/x": ""}})"), "both a file and the folder");
    CHECK_ERROR(config_with(R"({"lang": "py", "main": "other.py"})"), "main is 'other.py'");
    CHECK_ERROR(config_with(R"({"tests": []})"), "needs tests");
    CHECK_ERROR(config_with(R"({"tests": [{"a": "x; b: 1"}]})"), "semicolon");
    CHECK_ERROR(config_with(R"({"multi_gpu": true})"), "world_size");
    CHECK_ERROR(config_with(R"({"defines": {"A B": 1}})"), "not an identifier");
    CHECK_ERROR(config_with(R"json({"arch": "90 $(x)"})json"), "no architecture");
    CHECK_ERROR(config_with(R"({"arch": "gfx942"})"), "a cu task cannot be built for 'gfx942'");
    CHECK_ERROR(config_with(R"({"runtime": "ROCm"})"), "needs CUDA");
    CHECK_ERROR(config_with(R"({"test_timeout": 0})"), "test_timeout must be 1 to");
    CHECK_ERROR(config_with(R"({"mode": "profile", "benchmark_timeout": 20000})"), "23 hours");
    CHECK_ERROR(config_with(R"({"mode": "profile", "profile_benchmarks": [2]})"), "no benchmark 2");
    CHECK_ERROR(config_with(R"({"mode": "private", "profile": true})"), "cannot be profiled");
}

TEST_CASE("the score follows ranking_by, in seconds") {
    CHECK(score_of(ranked_result({"2e9"}), RankingBy::last) == 2);
    CHECK(score_of(ranked_result({"2e9", "8000000000.0"}), RankingBy::mean) == 5);
    CHECK(score_of(ranked_result({"2e9", "8e9"}), RankingBy::geom).value() == doctest::Approx(4));
    CHECK_FALSE(score_of(ranked_result({"2e9", "8e9"}), RankingBy::last));
    for (const char* mean : {"0", "-1", "nan", "inf", "fast"}) {
        CHECK_FALSE(score_of(ranked_result({"2e9", mean}), RankingBy::mean));
    }
}

TEST_CASE("a failed profile decides the verdict only when nothing else ran") {
    const EvalResult benchmark{.key = "benchmark", .verdict = Verdict::passed};
    const EvalResult profile{.key = "profile.0", .verdict = Verdict::crashed};

    CHECK(overall_verdict({benchmark, profile}) == Verdict::passed);
    CHECK(overall_verdict({profile}) == Verdict::crashed);
    CHECK(overall_verdict({}) == Verdict::error);
}
