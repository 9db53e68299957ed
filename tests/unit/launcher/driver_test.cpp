#include "tests/unit/launcher/launching.hpp"

namespace kernelpad {
namespace {

struct OnFake : Launching {
    OnFake() { backend = std::make_unique<FakeBackend>(loop.executor(), runs); }
    [[nodiscard]] FakeBackend& fake() const { return dynamic_cast<FakeBackend&>(*backend); }
};

}  // namespace

TEST_CASE_FIXTURE(OnFake, "a job goes through its phases, and has its result before its run has ended") {
    runs.script = [](FakeRun& run) { run.queued = run.running = run.cleanup = 1min; };
    CHECK(drive().phases == std::vector{Phase::starting, Phase::queued, Phase::running, Phase::fetching_result});
    check_each_ran_once();
    CHECK(runs.at(1).state() == RunState::running);
}

TEST_CASE_FIXTURE(OnFake, "a profile that is uploaded after the result is waited for") {
    runs.script = [](FakeRun& run) { run.profile = run.cleanup = 5min; };
    CHECK(drive().result.value().runs.at(0).profile->download_url == "https://runs.test/3");
    CHECK(outcomes[0].phases.back() == Phase::awaiting_profile);
}

TEST_CASE_FIXTURE(OnFake, "a result is not given up for a profile that does not come") {
    runs.script = [](FakeRun& run) { run.profile = run.cleanup = k_for_ever; };
    const Result result = drive().result.value();
    CHECK_FALSE(result.runs.at(0).profile->download_url);
    CHECK_HOLDS(result.warnings.at(0), "had not been uploaded yet");
}

TEST_CASE_FIXTURE(OnFake, "time in the queue does not count against the run") {
    options.run_timeout = 1min;
    runs.script = [](FakeRun& run) { run.queued = 10min; };
    drive();
    check_each_ran_once();
}

TEST_CASE_FIXTURE(OnFake, "each deadline cancels the run") {
    options = {.queue_timeout = 60s, .run_timeout = 90s};
    runs.script = [](FakeRun& run) { (run.id == 1 ? run.queued : run.running) = k_for_ever; };
    drive(2);
    CHECK_HOLDS(outcomes[0].error.what(), "no runner took the job within the queue timeout of 60 s; run 1");
    CHECK_HOLDS(outcomes[1].error.what(), "did not finish within the run timeout of 90 s; run 2");
    CHECK(runs.at(1).cancelled_at == 60s);
    CHECK(runs.at(2).cancelled_at == 90s);
}

TEST_CASE_FIXTURE(OnFake, "a run that ignores a cancel is force-cancelled, or else reported as unconfirmed") {
    runs.script = [](FakeRun& run) {
        run.running = k_for_ever;
        run.obeys.assign(run.id == 1 ? 1 : 0, CancelKind::forced);
    };
    after(1min, [this] { stop.request(); });
    drive(2);
    CHECK(runs.at(1).cancels == std::vector{CancelKind::graceful, CancelKind::forced});
    CHECK(outcomes[0].error.kind() == ErrorKind::interrupted);
    CHECK(outcomes[0].phases.back() == Phase::force_cancelling);
    CHECK_HOLDS(outcomes[0].error.what(), "was cancelled");
    CHECK_HOLDS(outcomes[1].error.what(), "is unconfirmed");
}

TEST_CASE_FIXTURE(OnFake, "a run that ends with no result is explained") {
    runs.script = [](FakeRun& run) {
        run.uploads_result = false;
        run.conclusion = run.id == 1 ? "success" : "cancelled";
    };
    drive(2);
    CHECK_HOLDS(outcomes[0].error.what(), "ended as 'success' with no result: https://runs.test\nthe log");
    CHECK(outcomes[1].error.kind() == ErrorKind::cancelled);
}

TEST_CASE_FIXTURE(OnFake, "trouble in seeing a run is a phase, and passes") {
    runs.script = [](FakeRun& run) { run.running = 3min; };
    after(1min, [this] { fake().trouble = Error(ErrorKind::unavailable, "out"); });
    after(2min, [this] { fake().trouble.reset(); });
    CHECK(std::ranges::count(drive().phases, Phase::unobserved) == 1);
    check_each_ran_once();
}

TEST_CASE_FIXTURE(OnFake, "a watcher has no deadline and cancels nothing") {
    runs.add("someone else's").queued = k_for_ever;
    after(3h, [this] { stop.request(); });
    JobObserver silent;
    CHECK_THROWS_WITH(loop.run(watch_run(*backend, 1, options, silent, stop)), doctest::Contains("goes on"));
    CHECK(runs.at(1).cancels.empty());
}

}  // namespace kernelpad
