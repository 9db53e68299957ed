#pragma once

#include <deque>
#include <random>

#include "common/base/environment.hpp"
#include "launcher/launch/backend.hpp"

namespace kernelpad {

using namespace std::chrono_literals;

inline constexpr Millis k_for_ever = std::chrono::days(1000);

// A run that follows its script by the clock alone, so it goes on while no launcher is there.
struct FakeRun {
    RunId id = 0;
    // Its result has this as the host's name.
    std::string key;
    SteadyTime created = steady_now();

    Millis queued{};
    // Up to the upload of the result.
    Millis running = 1s;
    // From there to the end. Negative if the result is listed only after the end.
    Millis cleanup = 1s;
    // From the result's upload to the profile's, which may come first.
    std::optional<Millis> profile;
    bool uploads_result = true;
    std::function<void(Result&)> change_result = [](Result&) {};
    std::string conclusion = "success";
    // How long it stays out of GitHub's lists, and how long its id answers 404.
    Millis unlisted{};
    Millis unknown{};

    std::vector<CancelKind> obeys{CancelKind::graceful, CancelKind::forced};
    std::vector<CancelKind> cancels;
    std::optional<Millis> cancelled_at;
    std::function<void()> on_cancelled = [] {};

    [[nodiscard]] Millis age() const { return std::chrono::floor<Millis>(steady_now() - created); }
    [[nodiscard]] RunState state() const;
    [[nodiscard]] std::string outcome() const { return cancelled_at ? "cancelled" : conclusion; }
    [[nodiscard]] bool has_started() const { return cancelled_at.value_or(age()) >= queued; }
    // The result's id is twice the run's, and the profile's is one more.
    [[nodiscard]] std::vector<Artifact> artifacts() const;
    [[nodiscard]] const std::string& zip() const;
    // False if it is over.
    bool cancel(CancelKind kind);

    mutable std::string made_zip;
};

struct FakeRuns {
    // Ids count from 1.
    std::deque<FakeRun> all;
    // Changes each new run.
    std::function<void(FakeRun&)> script = [](FakeRun&) {};

    FakeRun& add(std::string key);
    [[nodiscard]] FakeRun& at(RunId id) { return all.at(id - 1); }
};

// Runners that take runs first come, first served. It takes over the runs' script, and decides how long each is queued.
class FakePool {
public:
    static constexpr std::size_t unlimited = 1000;

    // A pool that makes a pod for each queued run needs `startup` for that.
    FakePool(FakeRuns& runs, std::size_t runners, Millis startup = 0s);
    FakePool(const FakePool&) = delete;
    FakePool& operator=(const FakePool&) = delete;

    // Changes each new run. No runner takes one that this leaves queued for ever.
    std::function<void(FakeRun&)> script = [](FakeRun&) {};

private:
    void schedule();

    FakeRuns& m_runs;
    std::size_t m_runners;
    Millis m_startup;
};

// All that a new backend has to be.
class FakeBackend final : public Backend {
public:
    FakeBackend(Executor executor, FakeRuns& runs) : m_executor(std::move(executor)), m_runs(runs) {}

    // While it is set, nothing can be started, seen or cancelled.
    std::optional<Error> trouble;
    Semaphore permits{2};

    [[nodiscard]] Timeouts timeouts() const override { return {.cancel = 20s, .late_result = 10s}; }
    Async<Semaphore::Permit> acquire_permit(PermitRequest /*request*/) override { return permits.acquire(); }
    Async<std::shared_ptr<RunFeed>> start(const Job& job, StopSignal& stop) override;
    [[nodiscard]] std::shared_ptr<RunFeed> follow(RunId id) override;
    Async<bool> request_cancel(RunId id, CancelKind kind) override;
    Async<bool> cancel_if_queued(RunId id) override {
        co_return m_runs.at(id).state() == RunState::queued&& m_runs.at(id).cancel(CancelKind::graceful);
    }
    Async<std::string> explain_end(RunId /*id*/) override { co_return "the log"; }
    Async<std::vector<Artifact>> list_artifacts(RunId id) override { co_return m_runs.at(id).artifacts(); }
    [[nodiscard]] std::unique_ptr<StoredBytes> open_artifact(RunId id, const Artifact& artifact) override;

private:
    Async<> keep_current(std::weak_ptr<RunFeed> weak_feed);

    Executor m_executor;
    FakeRuns& m_runs;
};

// KERNELPAD_TEST_SEED, or 1.
[[nodiscard]] std::uint64_t test_seed();

// Returns the first few of the cases, or all of them if KERNELPAD_TEST_ALL is set.
template <typename T>
[[nodiscard]] std::vector<T> first_unless_all(std::size_t count, std::vector<T> cases) {
    cases.erase(get_env("KERNELPAD_TEST_ALL") ? cases.end() : cases.begin() + count, cases.end());
    return cases;
}

class Dice {
public:
    [[nodiscard]] std::size_t below(std::size_t limit) { return m_random() % limit; }
    [[nodiscard]] bool one_in(std::size_t count) { return below(count) == 0; }
    [[nodiscard]] Millis up_to(Millis most) { return Millis(below(most.count())); }

private:
    std::mt19937_64 m_random{test_seed()};
};

[[nodiscard]] Config fake_config();

}  // namespace kernelpad
