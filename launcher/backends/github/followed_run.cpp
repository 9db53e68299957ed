#include "launcher/backends/github/followed_run.hpp"

#include <algorithm>
#include <tuple>

namespace kernelpad {
namespace {

// The polling interval grows by the time without a change, divided by one of these. It grows faster for a queued run,
// which cannot have a result soon.
constexpr int k_running_backoff_divisor = 120;
constexpr int k_queued_backoff_divisor = 10;

}  // namespace

bool FollowedRun::has_follower() const {
    const std::shared_ptr<RunFeed> held = feed.lock();
    return held && !held->is_lost;
}

bool FollowedRun::needs_poll() const {
    const std::shared_ptr<RunFeed> held = feed.lock();
    return held && held->needs_poll;
}

Millis FollowedRun::poll_interval(const github::Client& client) const {
    const github::Timings& timings = client.timings();
    if (has_ended() || needs_poll()) {
        return timings.artifact_poll;
    }
    const Millis quiet = std::chrono::floor<Millis>(steady_now() - changed_at);
    const Millis grown =
        timings.artifact_poll + (quiet / (is_queued() ? k_queued_backoff_divisor : k_running_backoff_divisor));
    return std::min(grown, timings.slowest_poll) * (client.is_throttled() ? timings.throttled_slowdown : 1);
}

void FollowedRun::update_state(const github::Run& seen, SteadyTime at) {
    if (!has_ended()) {
        end_seen_at = steady_now();
    }
    // Answers come from many servers, so a later one can show an earlier state.
    if (!run || std::tie(seen.attempt, seen.status) >= std::tie(run->attempt, run->status)) {
        changed_at = run && run->status == seen.status ? changed_at : steady_now();
        run = seen;
    }
    run_seen_at = std::max(run_seen_at, at);
    urgent_since.reset();
    has_final_artifacts = has_final_artifacts && has_ended();
}

void FollowedRun::publish() {
    failing_since.reset();
    const std::shared_ptr<RunFeed> held = feed.lock();
    if (!held || !run) {
        return;
    }
    held->url = run->html_url;
    if (!has_ended()) {
        held->state = run->status == github::Run::Status::waiting ? RunState::queued : RunState::running;
    } else if (has_final_artifacts) {
        held->state = RunState::completed;
        held->conclusion = run->conclusion;
    }
    held->workflow_run = {.id = id,
                          .attempt = run->attempt,
                          .html_url = run->html_url,
                          .repo = run->repo,
                          .head_branch = run->head_branch,
                          .head_sha = run->head_sha,
                          .name = run->title};
    held->restarted_at = run->attempt > 1 ? run->started_at : std::nullopt;
    held->artifacts.clear();
    for (const Artifact& artifact : artifacts) {
        held->artifacts.push_back(github::with_public_url(artifact, *run));
    }
    // The run's end is published only with its final artifacts. Until then, the poll must not count as a fresh sight of
    // a run that is still running.
    if (run_seen_at > held->seen_at && (!has_ended() || has_final_artifacts)) {
        held->seen_at = run_seen_at;
        held->needs_poll = false;
    }
    held->trouble.reset();
    held->changed.notify();
}

void FollowedRun::publish_trouble(const Error& error, const github::Timings& timings) {
    const std::shared_ptr<RunFeed> held = feed.lock();
    const auto* api_error = dynamic_cast<const github::ApiError*>(&error);
    const bool is_not_there_yet =
        is_new && api_error != nullptr && api_error->status() == 404 && steady_now() < since + timings.listing_delay;
    if (!held || (is_not_there_yet && !held->needs_poll)) {
        return;
    }
    failing_since = failing_since.value_or(steady_now());
    const bool is_refused = github::has_cause(error, github::ApiError::Cause::refused) && !is_not_there_yet;
    const bool was_never_seen = !is_new && !run;
    // Only a 404 says anything about the run itself.
    const bool is_gone = api_error != nullptr && api_error->status() == 404;
    held->trouble =
        Error(is_gone || api_error == nullptr ? error.kind() : ErrorKind::unavailable, error.what(), error.hint());
    held->is_lost = is_refused || was_never_seen || steady_now() >= *failing_since + timings.outage;
    held->changed.notify();
}

}  // namespace kernelpad
