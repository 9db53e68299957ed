#include "tests/unit/launcher/serving.hpp"

namespace kernelpad::service {

TEST_CASE("with a fixed window, a job behind another user's 150 goes out within the next four dispatches") {
    for (const std::size_t pace : {0, 60}) {
        for (const Millis queued : {Millis(0), Millis(1min)}) {
            CAPTURE(pace);
            CAPTURE(queued.count());
            Serving test;
            test.options.backends.dispatches_per_minute = pace;
            test.set_runs_ahead(3);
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

TEST_CASE_FIXTURE(Serving, "users with equal jobs take turns, and each position tells when its job goes out") {
    set_runs_ahead(3);
    runs.script = [](FakeRun& run) {
        run.queued = 1min;
        run.running = 1h;
    };
    const std::vector<std::string> on_github = submit_many(3, "CPU");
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
    for (std::size_t i = 0; i < on_github.size(); ++i) {
        CHECK(process->jobs.position_of(on_github[i]) == i + 1);
    }
    std::string order;
    for (const auto& [position, id] : by_position) {
        order += users[id];
        wait(id);
        CHECK(stored(id).record.start.run == position);
        CHECK_FALSE(process->jobs.position_of(id));
    }
    CHECK(order == "abcabaa");
}

TEST_CASE("users get equal time on a full pool, however long their jobs are") {
    for (const std::size_t runners : first_unless_all<std::size_t>(1, {1, 3})) {
        CAPTURE(runners);
        Serving test;
        FakePool pool(test.runs, runners);
        std::map<std::string, Millis> lengths;
        pool.script = [&lengths](FakeRun& run) { run.running = lengths.at(run.key.substr(0, 36)); };
        for (const auto& [user, length] : {std::pair("ada", 5min), {"bob", 1min}}) {
            for (Millis all{}; all < runners * 80min; all += length) {
                const std::string id = test.submit("FAKE", {{"user", user}});
                lengths[id] = length;
            }
        }
        test.pass(100min);
        std::map<Millis, Millis> had;
        for (const FakeRun& run : test.runs.all) {
            had[run.running] += run.has_started() ? run.running : 0s;
        }
        CHECK(had[1min] / 1min >= 38 * runners);
        CHECK(had[5min] / 1min >= 38 * runners);
    }
}

TEST_CASE_FIXTURE(Serving, "time that a user had while nobody else waited is not held against them") {
    FakePool pool(runs, 1);
    pool.script = [](FakeRun& run) { run.running = 1min; };
    set_runs_ahead(1);
    const std::vector<std::string> adas = submit_many(60, "FAKE", "ada");
    pass(30min);
    const std::vector<std::string> bobs = submit_many(30, "FAKE", "bob");
    pass(20min);
    const auto has_run = [this](const std::string& id) { return !runs_of(id).empty(); };
    CHECK(std::ranges::count_if(bobs, has_run) >= 9);
    CHECK(std::ranges::count_if(bobs, has_run) <= 12);
}

TEST_CASE_FIXTURE(Serving, "the queue timeout counts the wait for a runner, on GitHub or before it") {
    set_runs_ahead(3);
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

TEST_CASE_FIXTURE(Serving, "a local job waits no longer than its queue timeout, wherever it is in the queue") {
    process->backends[k_local_backend].backend = std::make_unique<FakeBackend>(process->loop->executor(), runs);
    auto& local = dynamic_cast<FakeBackend&>(*process->backends[k_local_backend].backend);
    Semaphore::Permit every_runner = process->loop->run(local.permits.acquire(2));
    const auto submit_local = [this](int timeout) {
        return submit("CPU", {{"local", true}, {"queue_timeout", timeout}});
    };
    const SteadyTime began = steady_now();
    const std::string first = submit_local(120);
    const std::string patient = submit_local(600);
    const std::string last = submit_local(60);

    CHECK_HOLDS(wait(last).error, "within the queue timeout of 60 s");
    CHECK((steady_now() - began) / 1s == 60);
    CHECK_HOLDS(wait(first).error, "within the queue timeout of 120 s");
    CHECK((steady_now() - began) / 1s == 120);
    every_runner.reset();
    CHECK(wait(patient).verdict == Verdict::passed);
}

}  // namespace kernelpad::service
