#include <set>

#include "common/text/text.hpp"
#include "tests/unit/launcher/launching.hpp"

// From a run that is known to its result, through the poller and the downloads.
namespace kernelpad {

TEST_CASE_FIXTURE(OnGitHub, "polling is free however long the run lasts") {
    runs.script = [](FakeRun& run) {
        run.queued = run.running = 5min;
        run.profile = -1min;
    };
    drive();
    check_each_ran_once();
    CHECK(github.counted() <= 7);
    CHECK(github.calls.size() > 300);
}

TEST_CASE("polling slows with a run's age, and eight commands stay within GitHub's 900 requests a minute") {
    for (const bool is_queued : {false, true}) {
        CAPTURE(is_queued);
        OnGitHub test;
        test.runs.script = [is_queued](FakeRun& run) { (is_queued ? run.queued : run.running) = 20min; };
        test.drive();
        test.check_each_ran_once();
        std::map<std::int64_t, int> by_minute;
        for (const FakeGitHub::Call& call : test.github.calls) {
            ++by_minute[(call.at - test.began) / 1min];
        }
        for (const auto& [minute, calls] : by_minute) {
            CAPTURE(minute);
            CHECK(calls <= (minute < 10 ? 900 / 8 : 25));
        }
        CHECK(test.outcomes[0].ended - test.began <= 20min + 7s);
    }
}

TEST_CASE("polling is fast again when a run starts or uploads something") {
    OnGitHub test;
    test.runs.script = [](FakeRun& run) {
        run.queued = 20min;
        run.running = 10s;
    };
    SUBCASE("it starts") {}
    SUBCASE("its profile comes first") {
        test.runs.script = [](FakeRun& run) {
            run.running = 20min + 10s;
            run.profile = -10s;
        };
    }
    CHECK(test.drive().ended - test.began <= 20min + 11s);
    test.check_each_ran_once();
}

TEST_CASE("one refusal by a secondary limit slows the polling") {
    const auto calls_with = [](int refusals) {
        OnGitHub test;
        test.runs.script = [](FakeRun& run) { run.running = 2min; };
        test.github.inject("run_artifacts", faults::secondary_limit(1), refusals);
        test.drive();
        test.check_each_ran_once();
        return test.github.calls.size();
    };
    CHECK(3 * calls_with(1) < calls_with(0));
}

TEST_CASE_FIXTURE(OnGitHub, "a new id may answer 404") {
    runs.script = [](FakeRun& run) { run.unknown = 1min; };
    drive();
    check_each_ran_once();
}

TEST_CASE_FIXTURE(OnGitHub, "a 404 for a new id does not cost a late profile its link") {
    runs.script = [](FakeRun& run) { run.profile = run.cleanup = 5s; };
    github.inject("storage", [this](const auto& proceed) {
        github.inject("run", faults::answer(404), 2);
        return proceed();
    });
    CHECK(drive().result.value().runs.at(0).profile->download_url);
}

TEST_CASE_FIXTURE(OnGitHub, "a result may be listed only after the run's end") {
    runs.script = [](FakeRun& run) {
        run.running = 10s;
        run.cleanup = -8s;
    };
    drive();
    check_each_ran_once();
}

TEST_CASE("reads are retried") {
    for (const std::string route : {"run", "run_artifacts", "artifact_link"}) {
        CAPTURE(route);
        OnGitHub test;
        for (const int status : {502, 0, 503, 0}) {
            test.github.inject(route, faults::answer(status));
        }
        test.drive();
        test.check_each_ran_once();
    }
}

TEST_CASE("Retry-After is obeyed and shown") {
    for (const std::string route : {"dispatch", "run", "artifact_link"}) {
        CAPTURE(route);
        OnGitHub test;
        test.github.inject(route, faults::secondary_limit(7, route == "dispatch" ? 403 : 429));
        test.drive();
        test.check_each_ran_once();
        const auto refused = std::ranges::find(test.github.calls, route, &FakeGitHub::Call::route);
        CHECK(std::next(refused)->at - refused->at >= 7s);
        CHECK(test.github.has_noticed("secondary rate limit was hit; waiting 7 s"));
    }
}

TEST_CASE("the result survives a bad download") {
    for (const Fault& fault :
         {faults::damage(), faults::answer(0), faults::answer(403), faults::answer(429), faults::answer(503)}) {
        OnGitHub test;
        test.github.inject("storage", fault, 2);
        test.drive();
        test.check_each_ran_once();
        CHECK(test.github.calls_to("storage").size() == 3);
    }
}

TEST_CASE("a result that cannot be fetched is not a failed run") {
    for (const std::string cause : {"SHA-256", "answered 500"}) {
        OnGitHub test;
        test.github.inject("storage", cause == "SHA-256" ? faults::damage() : faults::answer(500), FakeGitHub::always);
        const Error& error = test.drive().error;
        CHECK_HOLDS(error.what(), "could not fetch the result");
        CHECK_HOLDS(error.what(), cause);
        CHECK_HOLDS(error.hint(), "kernelpad watch");
        CHECK_FALSE(contains(error.what() + error.hint(), "secret"));
    }
}

TEST_CASE_FIXTURE(OnGitHub, "an artifact whose link stays 404 is missing once it is no longer listed") {
    runs.add("deleted").uploads_result = false;
    github.inject("artifact_link", faults::answer(404), FakeGitHub::always);
    const std::unique_ptr<StoredBytes> stored = backend->open_artifact(1, {.name = "deleted", .id = 2});
    std::optional<Declined::Reason> reason;
    try {
        loop.run(stored->read_all([](std::string_view) {}));
    } catch (const Declined& declined) {
        reason = declined.reason();
    }
    CHECK(reason == Declined::Reason::missing);
    CHECK(steady_now() - began >= 10s);
}

TEST_CASE("a listed result whose zip is refused is tried for as long as in an outage") {
    for (const int status : {403, 404}) {
        for (const Millis refused_for : {Millis(9min), k_for_ever}) {
            CAPTURE(status);
            OnGitHub test;
            test.github.inject("artifact_link", faults::answer(status), FakeGitHub::always);
            test.after(refused_for, [&test] { test.github.clear_faults(); });
            const Outcome& outcome = test.drive();
            if (refused_for == k_for_ever) {
                CHECK(outcome.error.kind() == ErrorKind::unavailable);
                CHECK_HOLDS(outcome.error.hint(), "kernelpad watch");
                CHECK((outcome.ended - test.began) / 1min == 10);
            } else {
                test.check_each_ran_once();
            }
        }
    }
}

TEST_CASE_FIXTURE(OnGitHub, "an outage shorter than the limit is sat out") {
    github.inject("run_artifacts", faults::answer(500), FakeGitHub::always);
    after(9min, [this] { github.clear_faults(); });
    drive();
    check_each_ran_once();
}

TEST_CASE("a run that cannot be observed is neither called failed nor cancelled") {
    for (const int status : {500, 401}) {
        CAPTURE(status);
        OnGitHub test;
        test.runs.script = [](FakeRun& run) { run.running = k_for_ever; };
        test.github.inject("run_artifacts", faults::answer(status), FakeGitHub::always);
        const Error& error = test.drive().error;
        CHECK_HOLDS(error.what(), "could not observe run 1");
        CHECK_HOLDS(error.hint(), "kernelpad watch");
        CHECK(test.runs.at(1).cancels.empty());
    }
}

TEST_CASE_FIXTURE(OnGitHub, "no run is cancelled on old news") {
    options.queue_timeout = 1min;
    runs.script = [](FakeRun& run) {
        run.queued = 30s;
        run.running = 3min;
    };
    github.inject("run_artifacts", faults::secondary_limit(120));
    drive();
    check_each_ran_once();
}

TEST_CASE_FIXTURE(OnGitHub, "a cancel that comes too early is repeated, and one that is ignored is forced") {
    options.queue_timeout = 1s;
    runs.script = [](FakeRun& run) {
        run.queued = k_for_ever;
        run.obeys = {CancelKind::forced};
    };
    github.inject("cancel", faults::answer(409));
    CHECK_HOLDS(drive().error.what(), "was cancelled");
    CHECK(github.calls_to("cancel").size() == 2);
    CHECK(runs.at(1).cancels == std::vector{CancelKind::graceful, CancelKind::forced});
}

TEST_CASE_FIXTURE(OnGitHub, "many jobs share their polls") {
    runs.script = [](FakeRun& run) {
        run.running = 20s;
        run.profile = -1s;
    };
    drive(300);
    check_each_ran_once();
    CHECK(github.counted() <= 4 * 300);
    CHECK(github.calls.size() <= 6 * 300);
}

TEST_CASE_FIXTURE(OnGitHub, "runs that the list does not reach are asked about a few at a time") {
    runs.script = [](FakeRun& run) {
        run.unlisted = k_for_ever;
        run.running = 1min;
        run.uploads_result = false;
        run.conclusion = "failure";
    };
    after(5s, [this] { github.most_at_once.clear(); });
    drive(60);
    CHECK(github.most_at_once["run"] <= 4);
    for (const Outcome& outcome : outcomes) {
        CHECK_HOLDS(outcome.error.what(), "ended as 'failure'");
    }
}

TEST_CASE_FIXTURE(OnGitHub, "many jobs pass, time out and fail each for itself") {
    options.queue_timeout = 30s;
    runs.script = [](FakeRun& run) {
        run.queued = run.id % 3 == 1 ? k_for_ever : 0s;
        run.uploads_result = run.id % 3 == 0;
        run.conclusion = run.id % 3 == 0 ? "success" : "failure";
    };
    drive(30);
    constexpr std::array errors{"(none)", "was cancelled", "ended as 'failure'"};
    for (const FakeRun& run : runs.all) {
        CHECK_HOLDS(std::ranges::find(outcomes, run.key, &Outcome::key)->error.what(), errors.at(run.id % 3));
    }
}

TEST_CASE_FIXTURE(OnGitHub, "webhooks take the place of polling, which still catches a lost one") {
    runs.script = [](FakeRun& run) { run.running = 5min; };
    after(1s, [this] {
        dynamic_cast<GitHubBackend&>(*backend).on_webhook({.id = 1, .status = github::Run::Status::in_progress});
    });
    drive(2);
    check_each_ran_once();
    // Without them, each of the two runs is asked about twice a second.
    CHECK(github.calls.size() < 60);
}

TEST_CASE_FIXTURE(OnGitHub, "hundreds of jobs through a seeded mix of faults") {
    Dice dice;
    runs.script = [&dice](FakeRun& run) {
        for (Millis* span : {&run.queued, &run.running, &run.cleanup, &run.unlisted}) {
            *span = dice.up_to(20s);
        }
        run.unknown = dice.one_in(3) ? 10s : 0s;
        run.profile = dice.one_in(3) ? std::nullopt : std::optional(run.cleanup - dice.up_to(20s));
    };
    std::set<std::pair<std::string, std::size_t>> used;
    const auto spoil = [&](const std::string& route, std::size_t one_in, const std::vector<Fault>& choices, int times) {
        const Fault sometimes = [&dice, &used, route, one_in, choices](const auto& proceed) {
            const std::size_t choice = dice.below(one_in * choices.size());
            return choice < choices.size() ? choices[used.emplace(route, choice).first->second](proceed) : proceed();
        };
        github.inject(route, sometimes, times);
    };
    // No more than the launcher promises to bear: only first sends are spoiled, and no download arrives damaged often.
    constexpr int count = 300;
    github.spares_resends = true;
    spoil("dispatch", 2,
          {faults::answer_after_acting(502), faults::answer_after_acting(0), faults::answer_after_acting(204),
           faults::answer(500), faults::answer(0), faults::secondary_limit(0, 429)},
          count);
    spoil("storage", 10, {faults::damage(), faults::answer(0), faults::answer(403), faults::answer(503)}, count);
    spoil("*", 20, {faults::answer(502), faults::answer(0), faults::secondary_limit(0, 429)}, FakeGitHub::always);

    drive(count);
    CHECK(used.size() == 13);
    check_each_ran_once();
    for (const Outcome& outcome : outcomes) {
        const FakeRun& run = runs.at(outcome.result->workflow_run->id);
        CHECK(run.key == outcome.key);
        if (run.profile) {
            CHECK_HOLDS(outcome.result->runs.at(0).profile->download_url.value_or(""),
                        std::to_string((2 * run.id) + 1));
        }
    }
}

}  // namespace kernelpad
