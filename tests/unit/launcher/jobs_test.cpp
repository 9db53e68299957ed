#include "launcher/service/jobs/jobs.hpp"

#include <set>

#include "launcher/service/store/sqlite_store.hpp"
#include "tests/unit/launcher/launching.hpp"

namespace kernelpad::service {
namespace {

// The service between a start and a crash, without its routes.
struct Process {
    Process(const Options& options, FakeGitHub& github, FakeRuns& runs)
        : data(options.data),
          store(open_sqlite_store(data.database())),
          shares(*store, data, options),
          profiles(shares, links),
          runner(*store, backends, profiles, options),
          jobs(loop->executor(), *store, data, runner, options, [](const JobRecord&) {}) {
        github::ClientOptions client = github.client_options();
        client.writes_per_minute = options.backends.dispatches_per_minute;
        backends[k_github_backend].backend = make_github_backend(loop->executor(), std::move(client), "main");
        backends["fake"].backend = std::make_unique<FakeBackend>(loop->executor(), runs);
        loop->run(shares.load());
    }

    ~Process() {
        // When a timer fires, no other thread is at work.
        loop->run(sleep_for(0s));
        loop.reset();
    }

    std::optional<EventLoop> loop{std::in_place};
    DataFolder data;
    std::unique_ptr<Store> store;
    Backends backends;
    Links links;
    Shares shares;
    ProfileKeeper profiles;
    JobRunner runner;
    Jobs jobs;
};

// A fixture. The GPU named FAKE is all that leads to the fake backend.
struct Serving {
    FakeClock clock;
    TempDir folder;
    FakeRuns runs;
    FakeGitHub github{runs};
    Options options{.data = folder.path() / "data", .backends = {.dispatches_per_minute = 0}};
    std::optional<Process> process;

    Serving() {
        options.settings.gpus.push_back({.name = "FAKE", .backend = "fake"});
        restart();
    }

    void restart(const std::function<void()>& before_resuming = [] {}) {
        process.emplace(options, github, runs);
        before_resuming();
        process->loop->run(process->jobs.resume());
    }

    std::string submit(const char* gpu, json::object body = {}) {
        body["gpu"] = gpu;
        body["config"] = to_json(fake_config());
        Submission submission =
            read_submission(write_json(body), Token{.role = Role::admin}, options, process->backends);
        return process->loop->run(process->jobs.submit(std::move(submission), std::nullopt)).record.id;
    }

    void pass(Millis time) { process->loop->run(sleep_for(time)); }
    void cancel(const std::string& id) { CHECK(process->loop->run(process->jobs.cancel(id))); }

    StoredJob stored(const std::string& id) {
        return process->loop->run(process->store->find_job(JobKey::id, id, WithResult::yes)).value();
    }
    Progress progress(const std::string& id) { return stored(id).record.history.back().progress; }

    Result wait(const std::string& id) {
        const SteadyTime deadline = steady_now() + 2h;
        for (StoredJob job = stored(id); !job.result; job = stored(id)) {
            REQUIRE_MESSAGE(steady_now() < deadline, progress(id).words());
            process->loop->run(process->jobs.wait_for_event(id, job.record.history.size(), deadline));
        }
        return result_from_json(parse_json(*stored(id).result, "the result"), "the result");
    }

    [[nodiscard]] FakeBackend& fake() { return dynamic_cast<FakeBackend&>(*process->backends["fake"].backend); }
};

}  // namespace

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

TEST_CASE_FIXTURE(Serving, "cancelling spares a job its dispatch, whether it waits for the pace or for its turn") {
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

TEST_CASE("an outage that would fail the command line is sat out") {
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

TEST_CASE_FIXTURE(Serving, "a long wait before an outage uses up no patience") {
    Semaphore::Permit every_turn = process->loop->run(fake().turns.acquire(2));
    const std::string id = submit("FAKE", {{"queue_timeout", 60}});
    pass(1h);
    fake().trouble = Error(ErrorKind::unavailable, "out");
    every_turn.reset();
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

TEST_CASE("behind one user's 150 jobs, another's goes out within the next four dispatches") {
    for (const std::size_t pace : {0, 60}) {
        for (const Millis queued : {Millis(0), Millis(1min)}) {
            CAPTURE(pace);
            CAPTURE(queued.count());
            Serving test;
            test.options.backends.dispatches_per_minute = pace;
            test.restart();
            test.runs.script = [queued](FakeRun& run) { run.queued = queued; };
            for (int i = 0; i < 150; ++i) {
                test.submit("CPU", {{"user", "ada"}});
            }
            test.pass(3500ms);
            const std::size_t before = test.runs.all.size();
            REQUIRE(before < 140);
            const std::string id = test.submit("CPU", {{"user", "bob"}});
            CHECK(test.wait(id).verdict == Verdict::passed);
            CHECK(test.stored(id).record.start.run.value() <= before + 4);
        }
    }
}

TEST_CASE_FIXTURE(Serving, "users take turns, and each position tells when its job goes out") {
    runs.script = [](FakeRun& run) { run.queued = 1min; };
    for (int i = 0; i < 3; ++i) {
        submit("CPU");
    }
    pass(1s);
    std::map<std::string, char> users;
    for (const char user : std::string("aaaabbc")) {
        users[submit("CPU", {{"user", std::string(1, user)}})] = user;
    }
    restart();
    std::map<std::size_t, std::string> by_position;
    for (const auto& [id, user] : users) {
        by_position[process->jobs.position_of(id).value()] = id;
    }
    std::string order;
    for (const auto& [position, id] : by_position) {
        order += users[id];
        wait(id);
        CHECK(stored(id).record.start.run == 3 + position);
        CHECK_FALSE(process->jobs.position_of(id));
    }
    CHECK(order == "abcabaa");
}

TEST_CASE("GitHub's queue stays short, and the runners stay busy") {
    for (const std::size_t runners : {1, 40}) {
        CAPTURE(runners);
        Serving test;
        std::multiset<SteadyTime> free_at;
        for (std::size_t i = 0; i < runners; ++i) {
            free_at.insert(steady_now());
        }
        test.runs.script = [&](FakeRun& run) {
            const SteadyTime start = std::max(free_at.extract(free_at.begin()).value(), steady_now());
            run.queued = std::chrono::ceil<Millis>(start - steady_now());
            run.running = 1min;
            free_at.insert(start + run.running);
        };
        for (std::size_t i = 0; i < 12 * runners; ++i) {
            test.submit("CPU");
        }
        test.pass(1min);
        for (int look = 0; look < 40; ++look) {
            test.pass(7s);
            CHECK(*free_at.begin() > steady_now());
            CHECK(std::ranges::count(test.runs.all, RunState::queued, &FakeRun::state) <= std::ssize(free_at) + 3);
        }
    }
}

TEST_CASE_FIXTURE(Serving, "the queue timeout counts the wait for a runner, on GitHub or before it") {
    runs.script = [](FakeRun& run) { run.queued = k_for_ever; };
    for (int i = 0; i < 3; ++i) {
        submit("CPU", {{"queue_timeout", 600}});
    }
    const std::string never_sent = submit("CPU", {{"queue_timeout", 60}});
    const std::string sent_late = submit("CPU", {{"queue_timeout", 900}});
    const SteadyTime began = steady_now();
    CHECK_HOLDS(wait(never_sent).error, "no runner took the job within the queue timeout of 60 s");
    CHECK(steady_now() - began < 65s);
    CHECK(runs.all.size() == 3);
    CHECK_HOLDS(wait(sent_late).error, "no runner took the job within the queue timeout of 900 s");
    CHECK(steady_now() - began > 899s);
    CHECK(steady_now() - began < 950s);
    CHECK(runs.all.size() == 4);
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
