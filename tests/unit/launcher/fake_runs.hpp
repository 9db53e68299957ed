#pragma once

#include <deque>
#include <random>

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
    std::string conclusion = "success";
    // How long it stays out of GitHub's lists, and how long its id answers 404.
    Millis unlisted{};
    Millis unknown{};

    std::vector<CancelKind> obeys{CancelKind::graceful, CancelKind::forced};
    std::vector<CancelKind> cancels;
    std::optional<Millis> cancelled_at;

    [[nodiscard]] Millis age() const { return std::chrono::floor<Millis>(steady_now() - created); }
    [[nodiscard]] RunState state() const;
    [[nodiscard]] std::string outcome() const { return cancelled_at ? "cancelled" : conclusion; }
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
