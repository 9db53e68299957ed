#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "github/runs.hpp"
#include "launcher/launch/backend.hpp"

namespace kernelpad {

// The poller's side of a feed: what it has learned of one run, from whichever source.
struct FollowedRun {
    RunId id = 0;
    std::weak_ptr<RunFeed> feed;
    SteadyTime since = steady_now();
    // Just started, so its id may answer 404 for a while.
    bool is_new = false;
    // The lists will not do for it.
    bool needs_own_look = false;
    // The lists will, so no coroutine polls it.
    bool is_resting = false;

    std::optional<github::Run> run;
    SteadyTime run_seen_at;
    SteadyTime end_seen_at;
    // When it was last seen to change its state or to upload something.
    SteadyTime changed_at = since;
    std::vector<Artifact> artifacts;
    // Whether `artifacts` was read in full after the run's end.
    bool is_settled = false;
    std::optional<SteadyTime> failing_since;
    // Since when is_pressing() has been true, as far as it was noticed.
    std::optional<SteadyTime> pressing_since;

    [[nodiscard]] bool is_wanted() const;
    [[nodiscard]] bool wants_look() const;
    // Someone is waiting for its state: to act on a deadline, or because its artifacts cannot be told without it.
    [[nodiscard]] bool is_pressing() const { return !has_ended() && (wants_look() || (!run && !artifacts.empty())); }
    [[nodiscard]] bool has_ended() const { return run && run->status == github::Run::Status::completed; }
    [[nodiscard]] bool is_unsettled() const { return has_ended() && !is_settled; }
    [[nodiscard]] bool is_queued() const { return run && run->status == github::Run::Status::waiting; }
    // Between its own looks: short while a result is likely, and longer as nothing happens.
    [[nodiscard]] Millis look_interval(const github::Client& client) const;

    // `at` is when the look began.
    void take_state(const github::Run& seen, SteadyTime at);

    void publish();
    void publish_trouble(const Error& error, const github::Timings& timings);
};

}  // namespace kernelpad
