#pragma once

#include "launcher/service/jobs/jobs.hpp"
#include "tests/unit/launcher/launching.hpp"

namespace kernelpad::service {

// The service between a start and a crash, without its routes.
struct Process {
    Process(const Options& options, FakeGitHub& github, FakeRuns& runs)
        : data(options.data),
          store(data.database()),
          shares(store, data, options),
          profiles(shares, links),
          runner(store, backends, profiles, options),
          jobs(loop->executor(), store, data, runner, options, [](const JobRecord&) {}) {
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
    Store store;
    Backends backends;
    Links links;
    Shares shares;
    ProfileKeeper profiles;
    JobRunner runner;
    Jobs jobs;
};

// A fixture. The GPU named FAKE is all that leads to the fake backend.
struct Serving {
    FakeClock clock{test_seed()};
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

    std::string submit(const char* gpu, json::object body = {}, const Token& caller = {.role = Role::admin}) {
        body["gpu"] = gpu;
        body.emplace("config", to_json(fake_config()));
        Submission submission = read_submission(write_json(body), caller, options, process->backends);
        return process->loop->run(process->jobs.submit(std::move(submission), std::nullopt)).record.id;
    }

    std::vector<std::string> submit_many(std::size_t count, const char* gpu, const std::string& user = "") {
        std::vector<std::string> ids;
        while (ids.size() < count) {
            ids.push_back(submit(gpu, {{"user", user}}));
        }
        return ids;
    }

    void set_runs_ahead(std::optional<std::size_t> runs_ahead) {
        options.runs_ahead = runs_ahead;
        restart();
    }

    void pass(Millis time) { process->loop->run(sleep_for(time)); }
    void cancel(const std::string& id) {
        const bool was_unfinished = process->loop->run(process->jobs.cancel(id));
        CHECK(was_unfinished);
    }

    StoredJob stored(const std::string& id) {
        return process->loop->run(process->store.find_job(JobKey::id, id, WithResult::yes)).value();
    }
    Progress progress(const std::string& id) { return stored(id).record.history.back().progress; }

    // The runs that the job has had, oldest first.
    [[nodiscard]] std::vector<const FakeRun*> runs_of(const std::string& id) const {
        std::vector<const FakeRun*> found;
        for (const FakeRun& run : runs.all) {
            if (run.key.starts_with(id)) {
                found.push_back(&run);
            }
        }
        return found;
    }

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

}  // namespace kernelpad::service
