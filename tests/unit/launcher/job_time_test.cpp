#include "common/job/stages.hpp"
#include "tests/unit/launcher/serving.hpp"

// These tests cover the limit on how long a user's job may run.
namespace kernelpad::service {
namespace {

Token submit_token() {
    return {.user = "ada", .role = Role::submit};
}

Config config_with_timeouts(Mode mode, std::chrono::seconds test, std::chrono::seconds ranked) {
    Config config = fake_config();
    config.mode = mode;
    config.benchmarks = config.tests;
    config.test_timeout = config.benchmark_timeout = test;
    config.ranked_timeout = ranked;
    return config;
}

}  // namespace

TEST_CASE_FIXTURE(Serving, "a submit token's job may not ask for a time-out of many hours, but an admin's may") {
    Config sweep = config_with_timeouts(Mode::benchmark, 180s, 180s);
    sweep.variants = {{.name = "a"}};
    sweep.test_timeout = 4h;
    for (const json::object& body : {json::object{{"config", to_json(config_with_timeouts(Mode::test, 11h, 180s))}},
                                     json::object{{"config", to_json(config_with_timeouts(Mode::leaderboard, 1s, 4h))}},
                                     json::object{{"config", to_json(sweep)}}, json::object{{"run_timeout", 39600}}}) {
        CHECK_THROWS_WITH_AS(submit("FAKE", body, submit_token()), doctest::Contains("10800 s at most"), Declined);
        CHECK_NOTHROW(submit("FAKE", body, {.user = "root", .role = Role::admin}));
    }
}

TEST_CASE_FIXTURE(Serving, "the limit leaves the longest real tasks all their time") {
    for (const std::chrono::seconds test : {900s, 1200s}) {
        const Config config = config_with_timeouts(Mode::leaderboard, test, 1200s);
        runs.script = [&config](FakeRun& run) { run.running = longest_job_time(config); };
        const std::string id = submit("FAKE", {{"config", to_json(config)}}, submit_token());
        pass(3h);
        CHECK(stored(id).record.verdict == Verdict::passed);
    }
}

TEST_CASE_FIXTURE(Serving, "a job whose many stages add up to more is accepted, and is ended at the limit") {
    Config config = config_with_timeouts(Mode::profile, 900s, 900s);
    config.benchmarks.assign(20, config.benchmarks.front());
    runs.script = [](FakeRun& run) { run.running = k_for_ever; };
    const std::string id = submit("FAKE", {{"config", to_json(config)}}, submit_token());
    pass(179min);
    CHECK_FALSE(stored(id).record.verdict);
    CHECK_HOLDS(wait(id).error, "did not finish within the run timeout of 10800 s");
    CHECK(runs.at(1).cancelled_at);
}

}  // namespace kernelpad::service
