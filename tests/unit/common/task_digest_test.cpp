#include "common/job/task_digest.hpp"

#include <set>

#include <doctest/doctest.h>

#include "common/job/labels.hpp"

using namespace kernelpad;

namespace {

// The config is one of kernelbot's, which does not name its submission.
Config task_with(std::string_view changes) {
    json::value document = parse_json(R"({"lang": "cu", "mode": "test",
        "sources": {"eval.cu": "int n = SIZE;", "submission.cu": "TILE"}, "headers": {"reference.cuh": "r", "empty.h": ""},
        "defines": {"SIZE": 4}, "tests": [{"n": 1, "m": 2}], "benchmarks": [{"n": 2}, {"n": 3}]})",
                                      "config");
    const json::value changed = parse_json(changes, "changes");
    for (const auto& [key, value] : changed.as_object()) {
        document.as_object()[key] = value;
    }
    return config_from_json(document);
}

}  // namespace

TEST_CASE("a task's digest leaves out the submission and all that belongs to one job") {
    const std::string digest = task_digest(task_with("{}"));
    // Stored results hold digests, so this one stays the same in every release.
    CHECK(digest == "87a7197770a1af7330eb3cb22425effdae37b97a314a407b0303848f01467c90");
    for (const char* changes : {
             R"({"sources": {"submission.cu": "other", "eval.cu": "int n = SIZE;"}})",
             R"({"sources": {"eval.cu": "int n = SIZE;", "submission.cu": "r"}})",
             R"({"sources": {"eval.cu": "int n = SIZE;", "submission.cu": ""}})",
             R"({"submission": "submission.cu", "submission_name": "mine.cu", "label": "x", "task_name": "y"})",
             R"({"mode": "private", "seed": 7, "explore": 5, "arch": "90a", "runtime": "CUDA"})",
             R"({"mode": "benchmark", "profile": true, "tests_first": true, "work": [{"bytes": 1}, {"bytes": 2}]})",
             R"({"tests": [{"m": 2, "n": 1}], "test_timeout": 180, "audit": true})",
             R"({"defines": {"TILE": 8, "SIZ": 1, "SIZE": "4"}})",
         }) {
        CAPTURE(changes);
        CHECK(task_digest(task_with(changes)) == digest);
    }
}

TEST_CASE("each part of a task changes its digest") {
    std::set<std::string> digests;
    for (const char* changes : {
             "{}",
             R"({"sources": {"eval.cu": "int n = SIZE + 1;", "submission.cu": "TILE"}})",
             R"({"headers": {"reference.cuh": "s", "empty.h": ""}})",
             R"({"headers": {"reference.cuh": "r"}})",
             R"({"submission": "eval.cu"})",
             R"({"defines": {"SIZE": 2}})",
             R"({"tests": [{"n": 1, "m": 3}]})",
             R"({"benchmarks": [{"n": 2}, {"n": 1}]})",
             R"({"benchmarks": [{"n": 3}, {"n": 2}]})",
             R"({"ranking_by": "geom"})",
             R"({"test_timeout": 1})",
             R"({"benchmark_timeout": 1})",
             R"({"ranked_timeout": 1})",
             R"({"compile_flags": ["-O0"]})",
             R"({"libraries": ["m"]})",
             R"({"include_dirs": ["a"]})",
             R"({"audit": false})",
             R"({"ranked_explore": 5})",
             R"({"lang": "hip"})",
         }) {
        CAPTURE(changes);
        CHECK(digests.insert(task_digest(task_with(changes))).second);
    }
}

TEST_CASE("a task that puts the submission under two names has one digest") {
    CHECK(task_digest(task_with(R"({"sources": {"submission.cu": "a"}, "headers": {"kernel.h": "a"}})")) ==
          task_digest(task_with(R"({"sources": {"submission.cu": "b"}, "headers": {"kernel.h": "b"}})")));
}

TEST_CASE("another runner's result gets the digest and its host's name, but no digest of a config without its files") {
    Config config = task_with("{}");
    Result result{.system = {.hostname = "host"}};
    label_result(result, config);
    CHECK(result.task.sha256 == task_digest(config));
    CHECK(result.machine.name == "host");

    forget_inputs(config);
    Result late;
    label_result(late, config);
    CHECK(late.task.sha256.empty());
}
