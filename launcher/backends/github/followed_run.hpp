#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "github/runs.hpp"
#include "launcher/launch/backend.hpp"

namespace kernelpad {

// What the poller has learned of one run, from requests, lists and webhooks. publish() copies it into the run's feed.
struct FollowedRun {
    RunId id = 0;
    std::weak_ptr<RunFeed> feed;
    SteadyTime since = steady_now();
    // The run has just been started, so its id may answer 404 for a while.
    bool is_new = false;
    // The repository's lists are not enough for this run, so it needs requests of its own.
    bool needs_own_poll = false;
    // The lists are enough for now, so no coroutine polls this run.
    bool is_idle = false;

    std::optional<github::Run> run;
    SteadyTime run_seen_at;
    SteadyTime end_seen_at;
    // This is when the run was last seen to change its state or to upload something.
    SteadyTime changed_at = since;
    std::vector<Artifact> artifacts;
    // This is true once `artifacts` has been read in full after the run's end.
    bool has_final_artifacts = false;
    std::optional<SteadyTime> failing_since;
    // This is when the poller first noticed that is_urgent() was true.
    std::optional<SteadyTime> urgent_since;

    [[nodiscard]] bool has_follower() const;
    [[nodiscard]] bool needs_poll() const;
    // Tells whether someone waits for the run's state, either to act on a deadline or to publish its artifacts.
    [[nodiscard]] bool is_urgent() const { return !has_ended() && (needs_poll() || (!run && !artifacts.empty())); }
    [[nodiscard]] bool has_ended() const { return run && run->status == github::Run::Status::completed; }
    [[nodiscard]] bool lacks_final_artifacts() const { return has_ended() && !has_final_artifacts; }
    [[nodiscard]] bool is_queued() const { return run && run->status == github::Run::Status::waiting; }
    // Returns the time between the run's own polls. It is short after a change, and grows while nothing happens.
    [[nodiscard]] Millis poll_interval(const github::Client& client) const;

    // `at` is when the request began.
    void update_state(const github::Run& seen, SteadyTime at);

    void publish();
    void publish_trouble(const Error& error, const github::Timings& timings);
};

}  // namespace kernelpad
