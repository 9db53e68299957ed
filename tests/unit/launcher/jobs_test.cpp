#include "tests/unit/launcher/serving.hpp"

namespace kernelpad::service {

TEST_CASE_FIXTURE(Serving, "a new backend's job is run, resumed and shared with no other change") {
    runs.script = [](FakeRun& run) {
        run.queued = run.running = 1min;
        run.profile = -1s;
    };
    const std::string id = submit("FAKE");
    pass(90s);
    restart();
    const Result result = wait(id);
    CHECK(result.system.hostname == id);
    CHECK(result.runs.at(0).share_url);
    CHECK(runs.all.size() == 1);
    CHECK(github.calls.empty());

    const JobRecord record = stored(id).record;
    std::vector<Phase> phases;
    phases.reserve(record.history.size());
    for (const JobEvent& event : record.history) {
        phases.push_back(event.progress.phase);
    }
    CHECK(phases ==
          std::vector{Phase::accepted, Phase::queued, Phase::running, Phase::fetching_result, Phase::finished});
}

TEST_CASE("crashes at random moments lose and repeat nothing") {
    for (const auto details : {FakeGitHub::RunDetails::given, FakeGitHub::RunDetails::ignored}) {
        Serving test;
        Dice dice;
        test.github.run_details = details;
        test.runs.script = [&dice](FakeRun& run) {
            run.queued = dice.up_to(5s);
            run.running = dice.up_to(5s);
            run.unlisted = dice.up_to(20s);
            run.profile = dice.one_in(4) ? std::optional(0s) : std::nullopt;
        };
        std::vector<std::string> ids;
        for (int i = 0; i < 40; ++i) {
            ids.push_back(test.submit("CPU"));
            test.pass(dice.up_to(dice.one_in(3) ? 5s : 80ms));
            if (dice.one_in(2)) {
                test.restart();
            }
        }
        for (const std::string& id : ids) {
            CHECK(test.wait(id).system.hostname == id);
            CHECK(test.runs.at(test.stored(id).record.start.run.value()).key == id);
        }
        CHECK(test.runs.all.size() == ids.size());
    }
}

TEST_CASE("a crash during the dispatch leaves one run") {
    for (const bool has_arrived : {false, true}) {
        Serving test;
        const std::string id = test.submit("CPU");
        test.pass(has_arrived ? 40ms : 10ms);
        CHECK(test.runs.all.size() == (has_arrived ? 1 : 0));
        test.restart();
        CHECK(test.wait(id).verdict == Verdict::passed);
        CHECK(test.runs.all.size() == 1);
    }
}

TEST_CASE_FIXTURE(Serving, "an accepted dispatch is not sent again however late it is listed") {
    github.run_details = FakeGitHub::RunDetails::ignored;
    runs.script = [](FakeRun& run) { run.unlisted = 4min; };
    const std::string id = submit("CPU");
    pass(2s);
    restart();
    CHECK(wait(id).verdict == Verdict::passed);
    CHECK(runs.all.size() == 1);
}

TEST_CASE_FIXTURE(Serving, "a cancellation outlives a crash") {
    runs.script = [](FakeRun& run) { run.running = k_for_ever; };
    const std::string id = submit("CPU");
    pass(5s);
    cancel(id);
    restart([this] { CHECK(runs.at(1).cancels.empty()); });
    CHECK(wait(id).verdict == Verdict::cancelled);
    CHECK(runs.at(1).cancelled_at);
}

TEST_CASE_FIXTURE(Serving, "a cancellation that cannot be stored is refused, and the job goes on") {
    runs.script = [](FakeRun& run) { run.running = 1min; };
    const std::string id = submit("CPU");
    pass(5s);
    sqlite::Database(process->data.database())
        .run_script("CREATE TRIGGER full BEFORE UPDATE OF cancel_requested ON jobs BEGIN SELECT raise(FAIL, ''); END");
    // A folder is in the way of the file that would take the database's place.
    fs::create_directory(options.data / ("cancel-" + id));

    CHECK_THROWS_AS(cancel(id), StoreFull);
    CHECK(wait(id).verdict == Verdict::passed);
    CHECK(runs.at(1).cancels.empty());
}

TEST_CASE_FIXTURE(Serving, "a cancelled job's error says that it was asked for, and what became of the run") {
    options.backends.dispatches_per_minute = 1;
    options.runs_ahead = 2;
    restart();
    runs.script = [](FakeRun& run) { run.queued = k_for_ever; };
    const std::string sent = submit("CPU");
    const std::string paced = submit("CPU");
    const std::string in_queue = submit("CPU");
    pass(5s);
    CHECK(process->loop->run(process->jobs.cancel_all({})) == 3);

    CHECK_HOLDS(wait(sent).error, "cancelled on request; run 1 (");
    CHECK_HOLDS(wait(paced).error, "cancelled on request; it was still waiting to start cpu_workflow.yml");
    CHECK(wait(in_queue).error == "cancelled on request; nothing was started");
}

TEST_CASE("the same seed gives the same run, however the threads are scheduled") {
    const auto simulate = [] {
        Serving test;
        const SteadyTime began = steady_now();
        std::vector<std::string> ids;
        ids.reserve(20);
        test.runs.script = [](FakeRun& run) { run.queued = run.running = 2s; };
        for (int i = 0; i < 20; ++i) {
            ids.push_back(test.submit("CPU", {{"user", std::to_string(i % 3)}}));
        }
        std::string story;
        for (const std::string& id : ids) {
            test.wait(id);
            story += "run " + std::to_string(test.stored(id).record.start.run.value()) + "\n";
        }
        for (const FakeGitHub::Call& call : test.github.calls) {
            story += call.route + " at " + std::to_string((call.at - began).count()) + "\n";
        }
        return story;
    };
    const std::string first = simulate();
    CHECK(simulate() == first);
}

TEST_CASE("a cancellation during a dispatch in doubt reaches the run, across a crash and an outage") {
    for (const bool has_outage : {false, true}) {
        CAPTURE(has_outage);
        Serving test;
        test.runs.script = [](FakeRun& run) {
            run.running = k_for_ever;
            run.unlisted = 4min;
        };
        test.github.inject("dispatch", faults::answer_after_acting(502));
        test.github.inject("runs", faults::answer(503), has_outage ? FakeGitHub::always : 0);
        const std::string id = test.submit("CPU");
        test.pass(5s);
        test.cancel(id);
        test.pass(90s);
        test.restart();
        test.pass(20min);
        test.github.clear_faults();
        CHECK(test.wait(id).verdict == Verdict::cancelled);
        CHECK(test.runs.at(1).cancelled_at);
        CHECK(test.runs.all.size() == 1);
    }
}

TEST_CASE_FIXTURE(Serving, "a cancelled job whose dispatch started nothing ends, and is not sent again") {
    github.inject("dispatch", faults::answer(502));
    const std::string id = submit("CPU");
    pass(5s);
    cancel(id);
    restart();
    pass(6min);
    CHECK(stored(id).record.verdict == Verdict::cancelled);
    CHECK(github.calls_to("dispatch").size() == 1);
}

TEST_CASE("a job keeps its result and its profile however long GitHub withholds a listed zip") {
    for (const int status : {403, 404}) {
        CAPTURE(status);
        Serving test;
        test.runs.script = [](FakeRun& run) { run.profile = 0s; };
        test.github.inject("artifact_link", faults::answer(status), FakeGitHub::always);
        const std::string id = test.submit("CPU");
        test.pass(1h);
        test.github.clear_faults();
        const Result result = test.wait(id);
        CHECK(result.verdict == Verdict::passed);
        CHECK(result.runs.at(0).share_url);
    }
}

TEST_CASE_FIXTURE(Serving, "cancelling spares a job its dispatch, whether it waits for the pace or in the queue") {
    options.backends.dispatches_per_minute = 1;
    restart();
    submit("CPU");
    std::deque<std::string> waiting;
    for (int i = 0; i < 40; ++i) {
        waiting.push_front(submit("CPU"));
    }
    pass(1s);
    for (const std::string& id : waiting) {
        cancel(id);
        CHECK(wait(id).verdict == Verdict::cancelled);
    }
    CHECK(runs.all.size() == 1);
}

TEST_CASE_FIXTURE(Serving, "a drain sees a dispatch through and starts no other") {
    options.backends.dispatches_per_minute = 2;
    restart();
    const std::string sent = submit("CPU");
    const std::string waiting = submit("CPU");
    pass(10ms);
    process->loop->run(process->jobs.drain());
    CHECK(stored(sent).record.start.run == 1);
    CHECK_THROWS_AS(submit("CPU"), Declined);
    pass(2min);
    CHECK(runs.all.size() == 1);

    restart();
    CHECK(wait(waiting).warnings.empty());
    CHECK(runs.all.size() == 2);
}

TEST_CASE("an outage that would fail the command line is waited out") {
    for (const std::string route : {"dispatch", "run_artifacts", "artifact_link"}) {
        CAPTURE(route);
        Serving test;
        test.github.inject(route, faults::answer(route == "dispatch" ? 401 : 503), FakeGitHub::always);
        const std::string id = test.submit("CPU");
        test.pass(15min);
        test.github.clear_faults();
        CHECK(test.wait(id).verdict == Verdict::passed);
        CHECK(test.runs.all.size() == 1);
        const std::vector<JobEvent> history = test.stored(id).record.history;
        CHECK(std::ranges::any_of(history,
                                  [](const JobEvent& event) { return event.progress.phase == Phase::retrying; }));
    }
}

TEST_CASE_FIXTURE(Serving, "a long wait before an outage does not count towards giving up") {
    Semaphore::Permit every_permit = process->loop->run(fake().permits.acquire(2));
    const std::string id = submit("FAKE", {{"queue_timeout", 60}});
    pass(1h);
    fake().trouble = Error(ErrorKind::unavailable, "out");
    every_permit.reset();
    pass(30s);
    CHECK(progress(id) == Progress{Phase::retrying, "out"});
    fake().trouble.reset();
    CHECK(wait(id).verdict == Verdict::passed);
}

TEST_CASE_FIXTURE(Serving, "an outage without end fails the job with its cause") {
    fake().trouble = Error(ErrorKind::unavailable, "out", "wait");
    const Result result = wait(submit("FAKE", {{"queue_timeout", 60}}));
    CHECK(result.verdict == Verdict::error);
    CHECK(result.error == "out");
    CHECK(result.hint == "wait");
}

TEST_CASE_FIXTURE(Serving, "a cancellation and a deadline wait for the end of an outage") {
    runs.script = [](FakeRun& run) { run.running = run.id == 1 ? k_for_ever : 30s; };
    const std::string cancelled = submit("CPU");
    const std::string late = submit("CPU", {{"run_timeout", 60}});
    pass(10s);
    github.inject("*", faults::answer(503), FakeGitHub::always);
    cancel(cancelled);
    pass(15min);
    github.clear_faults();
    CHECK(wait(cancelled).verdict == Verdict::cancelled);
    CHECK(runs.at(1).cancelled_at);
    CHECK(wait(late).verdict == Verdict::passed);
}

TEST_CASE_FIXTURE(Serving, "a dispatch that keeps failing is sent ever more rarely") {
    github.inject("dispatch", faults::answer(500), FakeGitHub::always);
    submit("CPU");
    pass(25min);
    const std::vector<FakeGitHub::Call> sends = github.calls_to("dispatch");
    REQUIRE(sends.size() == 5);
    CHECK(sends[3].at - sends[2].at >= 5min);
    CHECK(sends[4].at - sends[3].at >= 10min);
}

TEST_CASE_FIXTURE(Serving, "a broken workflow holds up no other GPU") {
    set_runs_ahead(3);
    github.inject("dispatch", faults::answer(500), 3);
    for (int i = 0; i < 33; ++i) {
        submit("NVIDIA");
    }
    pass(1s);
    CHECK(wait(submit("CPU")).verdict == Verdict::passed);
    CHECK(runs.all.size() == 1);
}

TEST_CASE_FIXTURE(Serving, "jobs wait for a backend or a GPU that a restart left out") {
    const Settings whole = options.settings;
    github.inject("dispatch", faults::answer(401));
    fake().trouble = Error(ErrorKind::unavailable, "out");
    const std::string without_backend = submit("FAKE");
    const std::string without_gpu = submit("CPU");
    pass(1s);
    options.settings.gpus.clear();
    restart([this] { process->backends.erase("fake"); });
    pass(1s);
    CHECK_HOLDS(progress(without_backend).words(), "trying again: the service was restarted without the fake backend");
    CHECK_HOLDS(progress(without_gpu).detail, "is not in the settings");

    options.settings = whole;
    restart();
    CHECK(wait(without_backend).verdict == Verdict::passed);
    CHECK(wait(without_gpu).verdict == Verdict::passed);
}

TEST_CASE("a record of the first release keeps its words, and all that it had is written again") {
    const json::value first = parse_json(R"({"id":"a","page_token":"p","local":true,"mode":"test","history":[
        {"state":"queued","status":"queued","at":"2026-12-25T10:43:03.901278+00:00"},
        {"state":"queued","status":"fetching the result","at":"2026-12-25T10:43:03.906036+00:00"}],
        "sends":{"count":2},"expires_at":"2126-12-01T10:43:03.916172+00:00"})",
                                         "the sample");
    const JobRecord record = job_record_from_json(first);
    CHECK(record.backend == k_local_backend);
    CHECK(record.history.at(0).progress.phase == Phase::queued);

    const json::object again = to_json(record);
    CHECK(again.at("history").at(1).at("status") == "fetching the result");
    for (const char* key : {"local", "sends", "expires_at"}) {
        CHECK(again.at(key) == first.at(key));
    }
}

}  // namespace kernelpad::service
