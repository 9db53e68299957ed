#include "tests/unit/launcher/serving.hpp"

// These tests cover how many jobs the service lets wait on GitHub, for pools of different kinds.
namespace kernelpad::service {
namespace {

struct Burst {
    const char* pool;
    std::size_t jobs;
    std::size_t dispatches_per_minute;
    Millis startup;
    Millis running;
};

double seconds_to_finish(const Burst& burst, std::optional<std::size_t> runs_ahead) {
    Serving test;
    FakePool pool(test.runs, FakePool::unlimited, burst.startup);
    pool.script = [&burst](FakeRun& run) { run.running = burst.running; };
    test.options.backends.dispatches_per_minute = burst.dispatches_per_minute;
    test.set_runs_ahead(runs_ahead);
    const SteadyTime began = steady_now();
    test.submit_many(burst.jobs, "CPU");
    while (!test.process->jobs.count_unfinished().empty()) {
        test.pass(100ms);
    }
    CHECK(test.process->jobs.count_finished().at(Verdict::passed) == burst.jobs);
    CHECK(test.runs.all.size() == burst.jobs);
    return std::chrono::duration<double>(steady_now() - began).count();
}

// Sends one user's many jobs to a single runner, and then another user's job, whose id it returns.
std::string submit_behind_a_flood(Serving& test, FakePool& pool, std::vector<std::string>& flood) {
    pool.script = [](FakeRun& run) { run.running = 2min; };
    flood = test.submit_many(20, "CPU", "ada");
    test.pass(10s);
    return test.submit("CPU", {{"user", "bob"}});
}

}  // namespace

TEST_CASE("by default, a pool with room is used about as fast as with no window") {
    const std::vector<Burst> bursts{
        {"pods from zero", 60, 60, 60s, 20s}, {"idle runners", 300, 0, 0s, 5s}, {"slow pods", 60, 15, 3min, 20s}};
    for (const Burst& burst : first_unless_all(2, bursts)) {
        const double unlimited = seconds_to_finish(burst, 0);
        const double by_default = seconds_to_finish(burst, std::nullopt);
        INFO(std::string(burst.pool), ": ", by_default, " s against ", unlimited, " s");
        CHECK(by_default <= 1.3 * unlimited);
    }
}

TEST_CASE("on a full pool GitHub's queue is short, the runners stay busy, and a new user is next") {
    for (const std::size_t runners : {1, 8}) {
        CAPTURE(runners);
        Serving test;
        FakePool pool(test.runs, runners);
        pool.script = [](FakeRun& run) { run.running = 1min; };
        const auto count = [&test](RunState state) -> std::size_t {
            return std::ranges::count(test.runs.all, state, &FakeRun::state);
        };
        test.submit_many(5 * runners, "CPU", "ada");
        test.pass(3min);
        test.submit_many(15 * runners, "CPU", "ada");
        test.pass(2min);
        for (int look = 0; look < 30; ++look) {
            test.pass(7s);
            CHECK(count(RunState::running) == runners);
            CHECK(count(RunState::queued) <= 2 * runners + 3);
        }
        const std::size_t before = test.runs.all.size();
        const std::string id = test.submit("CPU", {{"user", "bob"}});
        test.wait(id);
        CHECK(test.runs_of(id).at(0)->id <= before + 3);
        CHECK(test.github.calls_to("cancel").empty());
    }
}

TEST_CASE("a user behind 150 jobs that were sent before the pool looked full waits for only a few of them") {
    for (const std::size_t pace : {0, 60}) {
        for (const Millis startup : first_unless_all<Millis>(1, {60s, 0s})) {
            CAPTURE(pace);
            CAPTURE(startup.count());
            Serving test;
            FakePool pool(test.runs, 2, startup);
            pool.script = [](FakeRun& run) { run.running = 3min; };
            test.options.backends.dispatches_per_minute = pace;
            test.restart();
            test.submit_many(150, "CPU", "ada");
            test.pass(90s);
            const std::string id = test.submit("CPU", {{"user", "bob"}});
            CHECK(test.wait(id).verdict == Verdict::passed);
            CHECK(std::ranges::count_if(test.runs.all, &FakeRun::has_started) <= 12);
            CHECK(test.process->jobs.count_finished().size() == 1);
        }
    }
}

TEST_CASE("a recalled job runs once, whatever interrupts the recall") {
    for (const std::string trouble : {"none", "crashes", "refusal", "start"}) {
        CAPTURE(trouble);
        Serving test;
        FakePool pool(test.runs, 1);
        std::vector<std::string> ids;
        const std::string bobs = submit_behind_a_flood(test, pool, ids);
        if (trouble == "refusal") {
            test.github.inject("cancel", faults::answer(403), 2);
        } else if (trouble == "start") {
            // A runner takes the run just before the request to cancel it arrives.
            test.github.inject("cancel", [&test](const auto& proceed) {
                test.runs.at(20).queued = test.runs.at(20).age();
                return proceed();
            });
        }
        while (test.github.calls_to("cancel").size() < 4) {
            test.pass(20ms);
        }
        for (int crash = 0; trouble == "crashes" && crash < 8; ++crash) {
            test.restart();
            test.pass(1s + (crash * 20ms));
        }
        ids.push_back(bobs);
        for (const std::string& id : ids) {
            CHECK(test.wait(id).verdict == Verdict::passed);
            CHECK(std::ranges::count(test.runs_of(id), "success", &FakeRun::outcome) == 1);
        }
        CHECK(test.runs.all.size() > ids.size());
    }
}

TEST_CASE_FIXTURE(Serving, "a recalled job has a position again, and can be cancelled") {
    FakePool pool(runs, 1);
    std::vector<std::string> flood;
    submit_behind_a_flood(*this, pool, flood);
    pass(4min);
    const JobRecord record = stored(flood.back()).record;
    CHECK(record.state() == JobState::queued);
    CHECK(record.history.back().progress.phase == Phase::accepted);
    CHECK_FALSE(record.start.run);
    CHECK(process->jobs.position_of(record.id) > 10);
    cancel(record.id);
    CHECK(wait(record.id).verdict == Verdict::cancelled);
    CHECK(runs_of(record.id).size() == 1);
}

TEST_CASE_FIXTURE(Serving, "no run is recalled while it keeps no other user waiting") {
    FakePool pool(runs, 1);
    pool.script = [](FakeRun& run) { run.running = 2min; };
    for (int i = 0; i < 20; ++i) {
        submit("FAKE", {{"user", std::to_string(i)}});
    }
    submit_many(20, "FAKE", "ada");
    pass(15min);
    CHECK(std::ranges::all_of(runs.all, [](const FakeRun& run) { return run.cancels.empty(); }));
}

TEST_CASE("runs that GitHub leaves queued for ever hold up no other job, and are sent again") {
    for (const std::optional<std::size_t> runs_ahead : {std::optional<std::size_t>(), std::optional<std::size_t>(3)}) {
        for (const Millis later : {Millis(5s), Millis(20min)}) {
            CAPTURE(runs_ahead.has_value());
            CAPTURE(later.count());
            Serving test;
            test.set_runs_ahead(runs_ahead);
            test.runs.script = [](FakeRun& run) { run.queued = run.id <= 3 ? k_for_ever : 1s; };
            const std::vector<std::string> stuck = test.submit_many(3, "CPU");
            test.pass(later);
            CHECK(test.process->jobs.troubles().size() == (later > 10min ? 1 : 0));
            const SteadyTime began = steady_now();
            for (const std::string& id : test.submit_many(10, "CPU")) {
                CHECK(test.wait(id).verdict == Verdict::passed);
            }
            CHECK(steady_now() - began < 4min);
            CHECK(test.process->jobs.troubles().empty());

            test.pass(2min);
            test.submit("CPU");
            for (const std::string& id : stuck) {
                CHECK(test.wait(id).verdict == Verdict::passed);
                CHECK(test.runs_of(id).at(0)->cancelled_at);
            }
        }
    }
}

}  // namespace kernelpad::service
