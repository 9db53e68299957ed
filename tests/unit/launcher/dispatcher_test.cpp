#include "tests/unit/launcher/launching.hpp"

namespace kernelpad {

using RunDetails = FakeGitHub::RunDetails;

TEST_CASE("a dispatch that was accepted despite its answer is not repeated") {
    for (const int status : {500, 502, 504, 0}) {
        CAPTURE(status);
        OnGitHub test;
        test.runs.script = [](FakeRun& run) { run.unlisted = 15s; };
        test.github.inject("dispatch", faults::answer_after_acting(status));
        test.drive();
        test.check_each_ran_once();
        CHECK(test.github.calls_to("dispatch").size() == 1);
    }
}

TEST_CASE("a lost dispatch is sent again only after the search") {
    for (const int status : {502, 0}) {
        CAPTURE(status);
        OnGitHub test;
        test.github.inject("dispatch", faults::answer(status));
        test.drive();
        test.check_each_ran_once();
        const std::vector<FakeGitHub::Call> sends = test.github.calls_to("dispatch");
        REQUIRE(sends.size() == 2);
        CHECK(sends[0].body == sends[1].body);
        CHECK(std::ranges::any_of(test.github.calls_to("runs"), [&sends](const FakeGitHub::Call& look) {
            return sends[0].at + 30s <= look.at && look.at <= sends[1].at;
        }));
    }
}

TEST_CASE_FIXTURE(OnGitHub, "a duplicate that is not listed before the end is warned of") {
    runs.script = [](FakeRun& run) { run.unlisted = run.id == 1 ? k_for_ever : 0s; };
    github.inject("dispatch", faults::answer_after_acting(502));
    const std::string warning = drive().result.value().warnings.at(0);
    CHECK_HOLDS(warning, "sent 2 times");
    CHECK_HOLDS(warning, outcomes[0].key);
}

TEST_CASE_FIXTURE(OnGitHub, "a duplicate that turns up is cancelled") {
    runs.script = [](FakeRun& run) {
        run.unlisted = run.id == 1 ? 45s : 0s;
        run.queued = run.id == 1 ? k_for_ever : 1min;
    };
    github.inject("dispatch", faults::answer_after_acting(502));
    const Result result = drive().result.value();
    CHECK(result.workflow_run->id == 2);
    CHECK(result.warnings.empty());
    CHECK(runs.at(1).cancels == std::vector{CancelKind::graceful});
    CHECK(runs.at(2).cancels.empty());
    CHECK(github.has_noticed("run 1 is a duplicate"));
}

TEST_CASE_FIXTURE(OnGitHub, "a list that is oldest first is read to its end") {
    for (int i = 0; i < 250; ++i) {
        runs.add("old").created -= 24h;
    }
    github.lists_oldest_first = true;
    github.inject("dispatch", faults::answer_after_acting(502));
    CHECK(drive().result.value().workflow_run->id == 251);
    CHECK(github.calls_to("dispatch").size() == 1);
}

TEST_CASE_FIXTURE(OnGitHub, "a run is found under hundreds of newer ones") {
    github.run_details = RunDetails::ignored;
    github.inject("dispatch", [this](const auto& proceed) {
        http::Response response = proceed();
        for (int i = 0; i < 250; ++i) {
            runs.add("newer");
        }
        return response;
    });
    CHECK(drive().result.value().workflow_run->id == 1);
}

TEST_CASE_FIXTURE(OnGitHub, "a list that is refused is reported at once") {
    github.run_details = RunDetails::ignored;
    github.inject("runs", faults::answer(403, "Resource not accessible"), FakeGitHub::always);
    CHECK_HOLDS(drive().error.what(), "Resource not accessible");
    CHECK_HOLDS(outcomes[0].error.what(), outcomes[0].key);
    CHECK(github.calls_to("runs").size() <= 4);
}

TEST_CASE_FIXTURE(OnGitHub, "an outcome that stays unknown is told with the title") {
    std::size_t sends = 1;
    SUBCASE("the dispatch is not repeated while the list cannot be read") {
        github.inject("dispatch", faults::answer_after_acting(502));
        github.inject("runs", faults::answer(500), FakeGitHub::always);
    }
    SUBCASE("a dispatch that keeps failing is sent three times") {
        github.inject("dispatch", faults::answer(500), FakeGitHub::always);
        sends = 3;
    }
    CHECK_HOLDS(drive().error.what(), "unknown whether");
    CHECK_HOLDS(outcomes[0].error.what(), outcomes[0].key);
    CHECK(github.calls_to("dispatch").size() == sends);
}

TEST_CASE_FIXTURE(OnGitHub, "an accepted run that is never listed is not sent again") {
    github.run_details = RunDetails::ignored;
    runs.script = [](FakeRun& run) { run.unlisted = k_for_ever; };
    CHECK_HOLDS(drive().error.what(), "accepted");
    CHECK_HOLDS(outcomes[0].error.what(), outcomes[0].key);
    CHECK(runs.all.size() == 1);
}

TEST_CASE("a server that names no run and lists it late") {
    for (const RunDetails details : {RunDetails::ignored, RunDetails::refused}) {
        OnGitHub test;
        test.github.run_details = details;
        test.runs.script = [](FakeRun& run) { run.unlisted = 1min; };
        test.drive();
        test.check_each_ran_once();
    }
}

TEST_CASE_FIXTURE(OnGitHub, "dispatches keep to their pace and their order") {
    github::ClientOptions client = github.client_options();
    client.writes_per_minute = github::ClientOptions().writes_per_minute;
    std::vector<std::int64_t> expected{0, 1, 2, 3, 4, 5, 6};
    SUBCASE("one a second by default") {
        CHECK(ServiceLimits().dispatches_per_minute == client.writes_per_minute);
    }
    SUBCASE("spread over the minute") {
        client.writes_per_minute = 3;
        expected = {0, 20, 40, 60, 80, 100, 120};
    }
    connect(std::move(client));
    drive(expected.size());
    for (const FakeRun& run : runs.all) {
        CHECK((run.created - began) / 1s == expected.at(run.id - 1));
        CHECK(run.key == outcomes.at(run.id - 1).key);
    }
    check_each_ran_once();
}

TEST_CASE_FIXTURE(OnGitHub, "a secondary limit that names no time gets a minute and then two") {
    github.inject("dispatch", faults::secondary_limit(std::nullopt), 2);
    drive();
    check_each_ran_once();
    const std::vector<FakeGitHub::Call> sends = github.calls_to("dispatch");
    CHECK((sends.at(1).at - sends.at(0).at) / 1s == 60);
    CHECK((sends.at(2).at - sends.at(1).at) / 1s == 120);
}

TEST_CASE_FIXTURE(OnGitHub, "a rate limit of hours is an error and no hang") {
    github.inject("dispatch", faults::secondary_limit(5 * 3600));
    CHECK_HOLDS(drive().error.what(), "300 more minutes");
}

}  // namespace kernelpad
