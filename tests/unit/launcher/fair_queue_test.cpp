#include <set>

#include "tests/unit/launcher/serving.hpp"

namespace kernelpad::service {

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

TEST_CASE_FIXTURE(Serving, "users are served round-robin, and each position tells when its job goes out") {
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

}  // namespace kernelpad::service
