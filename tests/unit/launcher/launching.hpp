#pragma once

#include <doctest/doctest.h>

#include "launcher/launch/job_driver.hpp"
#include "tests/unit/launcher/fake_github.hpp"

namespace kernelpad {

// What became of one call of run_job().
struct Outcome : JobObserver {
    std::string key = random_uuid();
    std::optional<Result> result;
    Error error = failure("(none)");
    std::vector<Phase> phases;
    SteadyTime ended = k_never;

    void on_progress(const Progress& progress) override { phases.push_back(progress.phase); }
};

// A fixture: the driver over either fake, in fake time.
struct Launching {
    FakeClock clock{test_seed()};
    SteadyTime began = steady_now();
    FakeRuns runs;
    FakeGitHub github{runs};
    StopSignal stop;
    JobOptions options;
    std::unique_ptr<Backend> backend;
    std::deque<Outcome> outcomes;
    Wakeup one_ended;
    // Last, since the coroutines that it still holds refer to all the rest.
    EventLoop loop;

    // Starts so many jobs at once, and returns the first one's outcome when all have ended.
    const Outcome& drive(std::size_t count = 1) {
        for (std::size_t i = 0; i < count; ++i) {
            spawn(loop.executor(), run_to_end(outcomes.emplace_back()));
        }
        while (std::ranges::count(outcomes, k_never, &Outcome::ended) > 0) {
            loop.run(one_ended.wait());
        }
        return outcomes.front();
    }

    void after(Millis delay, std::function<void()> action) {
        spawn(loop.executor(), act_after(delay, std::move(action)));
    }

    // Each job has the result of its own run, and there is no other run.
    void check_each_ran_once() {
        CHECK(runs.all.size() == outcomes.size());
        for (const Outcome& outcome : outcomes) {
            REQUIRE_MESSAGE(outcome.result, std::string(outcome.error.what()));
            CHECK(outcome.result->system.hostname == outcome.key);
        }
        CHECK(std::ranges::all_of(runs.all, [](const FakeRun& run) { return run.cancels.empty(); }));
    }

private:
    Async<> run_to_end(Outcome& outcome) {
        const Job job{.config = fake_config(), .gpu = find_gpu(builtin_gpus(), "CPU"), .key = outcome.key};
        try {
            outcome.result = co_await run_job(*backend, job, options, outcome, stop);
        } catch (const Error& error) {
            outcome.error = error;
        }
        outcome.ended = steady_now();
        one_ended.notify();
    }

    static Async<> act_after(Millis delay, std::function<void()> action) {
        co_await sleep_for(delay);
        action();
    }
};

struct OnGitHub : Launching {
    OnGitHub() { connect(github.client_options()); }
    void connect(github::ClientOptions client) {
        backend = make_github_backend(loop.executor(), std::move(client), "main");
    }
};

}  // namespace kernelpad

#define CHECK_HOLDS(text, part) \
    CHECK(doctest::String(std::string(text).c_str()) == doctest::Contains(std::string(part).c_str()))
