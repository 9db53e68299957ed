#include "launcher/backend/run_poller.hpp"

#include <algorithm>
#include <tuple>

#include "github/paging.hpp"

namespace kernelpad {
namespace {

using RunStatus = github::Run::Status;

// Each costs 120 requests a minute to one endpoint, of the 900 that GitHub allows.
constexpr std::size_t k_most_runs_polled_alone = 4;
constexpr int k_most_polled_pages = 20;
constexpr std::size_t k_most_recent_artifacts = 10'000;

}  // namespace

// The poller's side of a feed.
struct RunPoller::Followed {
    RunId id = 0;
    std::weak_ptr<RunFeed> feed;
    SteadyTime since = steady_now();
    bool is_new = false;
    bool needs_own_look = false;
    std::optional<github::Run> run;
    SteadyTime run_seen_at;
    std::vector<Artifact> artifacts;
    // Whether `artifacts` was read in full after the run's end.
    bool is_settled = false;
    std::optional<SteadyTime> failing_since;

    [[nodiscard]] bool is_wanted() const {
        const std::shared_ptr<RunFeed> held = feed.lock();
        return held && !held->is_lost;
    }

    [[nodiscard]] bool wants_look() const {
        const std::shared_ptr<RunFeed> held = feed.lock();
        return held && held->wants_look;
    }

    [[nodiscard]] bool has_ended() const { return run && run->status == RunStatus::completed; }

    void take_state(const github::Run& seen, SteadyTime at) {
        // Answers come from many servers, so a later one can show an earlier state.
        if (!run || std::tie(seen.attempt, seen.status) >= std::tie(run->attempt, run->status)) {
            run = seen;
        }
        run_seen_at = at;
        is_settled = is_settled && has_ended();
    }

    void publish() {
        failing_since.reset();
        const std::shared_ptr<RunFeed> held = feed.lock();
        if (!held || !run) {
            return;
        }
        held->url = run->html_url;
        if (!has_ended()) {
            held->phase = run->status == RunStatus::waiting ? RunPhase::queued : RunPhase::running;
        } else if (is_settled) {
            held->phase = RunPhase::completed;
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
        held->artifacts = artifacts;
        // An end that is not settled is no news yet, and must not pass for a fresh sight of the run going.
        if (run_seen_at > held->seen_at && (!has_ended() || is_settled)) {
            held->seen_at = run_seen_at;
            held->wants_look = false;
        }
        held->trouble.reset();
        held->changed.notify();
    }

    void publish_trouble(const Error& error, const github::Timings& timings) {
        const std::shared_ptr<RunFeed> held = feed.lock();
        const auto* api_error = dynamic_cast<const github::ApiError*>(&error);
        const bool is_not_there_yet = is_new && api_error != nullptr && api_error->status() == 404 &&
                                      steady_now() < since + timings.listing_delay;
        if (!held || (is_not_there_yet && !held->wants_look)) {
            return;
        }
        failing_since = failing_since.value_or(steady_now());
        const bool is_refused = github::has_cause(error, github::ApiError::Cause::refused) && !is_not_there_yet;
        const bool was_never_seen = !is_new && !run;
        held->trouble = error;
        held->is_lost = is_refused || was_never_seen || steady_now() >= *failing_since + timings.outage;
        held->changed.notify();
    }
};

RunPoller::RunPoller(Executor executor, std::shared_ptr<github::Client> client)
    : m_executor(std::move(executor)), m_client(std::move(client)) {}

std::shared_ptr<RunFeed> RunPoller::follow(RunId id) {
    return add(
        std::make_shared<Followed>(Followed{.id = id, .is_new = m_started_at.contains(id), .needs_own_look = true}),
        "");
}

std::shared_ptr<RunFeed> RunPoller::follow_new(const github::StartedRun& started) {
    const SteadyTime long_ago = steady_now() - m_client->timings().listing_delay;
    std::erase_if(m_started_at, [long_ago](const auto& entry) { return entry.second < long_ago; });
    m_started_at[started.id] = steady_now();

    auto followed = std::make_shared<Followed>(Followed{.id = started.id, .is_new = true});
    if (started.run) {
        followed->take_state(*started.run, steady_now());
    }
    return add(std::move(followed), started.html_url);
}

std::shared_ptr<RunFeed> RunPoller::add(std::shared_ptr<Followed> followed, std::string url) {
    auto feed = std::make_shared<RunFeed>(RunFeed{.id = followed->id, .url = std::move(url)});
    followed->feed = feed;
    m_followed.push_back(followed);
    spawn(m_executor, poll_one(shared_from_this(), std::move(followed)));
    if (is_sharing() && !std::exchange(m_is_polling_lists, true)) {
        spawn(m_executor, poll_lists(shared_from_this()));
    }
    return feed;
}

bool RunPoller::is_sharing() const {
    return m_followed.size() > k_most_runs_polled_alone;
}

Async<> RunPoller::poll_one(std::shared_ptr<RunPoller> self, std::shared_ptr<Followed> followed) {
    const github::Timings& timings = self->m_client->timings();
    while (followed->is_wanted()) {
        Millis interval = timings.artifact_poll;
        if (!self->is_sharing() || followed->needs_own_look || (followed->has_ended() && !followed->is_settled)) {
            try {
                co_await self->look_at(*followed);
                followed->needs_own_look = false;
                interval *= 1 + static_cast<int>(followed->artifacts.size() / github::k_page_size);
            } catch (const Error& error) {
                followed->publish_trouble(error, timings);
                // Unlike a 304, an error counts against the rate limit.
                interval = timings.state_poll;
            }
        }
        co_await sleep_for(interval);
    }
    std::erase(self->m_followed, followed);
}

Async<> RunPoller::look_at(Followed& followed) {
    if (!followed.run) {
        co_await read_state(followed);
    }
    const bool had_ended = followed.has_ended();
    const std::size_t known = followed.artifacts.size();
    followed.artifacts = co_await github::list_artifacts(*m_client, *followed.run);
    followed.is_settled = had_ended;

    // After a new artifact the state is likely to have changed too, which would count, and unlikely to matter.
    const bool is_due = followed.wants_look() || steady_now() >= followed.run_seen_at + m_client->timings().state_poll;
    if (is_due && !had_ended && followed.artifacts.size() == known) {
        co_await read_state(followed);
    }
    followed.publish();
}

Async<> RunPoller::read_state(Followed& followed) {
    const SteadyTime began = steady_now();
    followed.take_state(co_await github::get_run(*m_client, followed.id), began);
}

Async<> RunPoller::poll_lists(std::shared_ptr<RunPoller> self) {
    const github::Timings& timings = self->m_client->timings();
    while (self->is_sharing()) {
        const FollowedRuns runs = self->m_followed;
        try {
            co_await self->look_at_lists(runs);
        } catch (const Error& error) {
            for (const std::shared_ptr<Followed>& followed : runs) {
                // A refusal of the lists need not hold for each run. In an outage, more requests help nobody.
                if (github::has_cause(error, github::ApiError::Cause::refused)) {
                    followed->needs_own_look = true;
                } else {
                    followed->publish_trouble(error, timings);
                }
            }
        }
        co_await sleep_for(timings.shared_artifact_poll);
    }
    self->m_is_polling_lists = false;
}

Async<> RunPoller::look_at_lists(const FollowedRuns& runs) {
    co_await read_artifact_list();
    std::multimap<RunId, const Artifact*> by_run;
    for (const auto& [id, recent] : m_recent_artifacts) {
        by_run.emplace(recent.run_id, &recent.artifact);
    }

    const Millis interval = m_client->timings().shared_state_poll;
    const SteadyTime began = steady_now();
    const auto is_pressing = [&](const std::shared_ptr<Followed>& followed) {
        return followed->wants_look() || (!followed->run && by_run.contains(followed->id));
    };
    if (began >= m_run_list_read_at + interval || std::ranges::any_of(runs, is_pressing)) {
        co_await read_run_list(runs);
        m_run_list_read_at = began;
        for (const std::shared_ptr<Followed>& followed : runs) {
            const bool is_overdue = began >= std::max(followed->since, followed->run_seen_at) + 2 * interval;
            if (followed->run_seen_at < began && (is_overdue || is_pressing(followed))) {
                followed->needs_own_look = true;
            }
        }
    }

    for (const std::shared_ptr<Followed>& followed : runs) {
        // A run that awaits its own look may have older artifacts, and its own trouble.
        if (!followed->run || followed->needs_own_look) {
            continue;
        }
        for (auto [entry, end] = by_run.equal_range(followed->id); entry != end; ++entry) {
            if (std::ranges::count(followed->artifacts, entry->second->id, &Artifact::id) == 0) {
                followed->artifacts.push_back(github::with_public_url(*entry->second, *followed->run));
            }
        }
        followed->publish();
    }
}

// Reads down to the first page with something known on it. What that misses is found when its run ends.
Async<> RunPoller::read_artifact_list() {
    std::map<std::uint64_t, github::RunArtifact> fresh;
    bool has_more = true;
    for (int number = 1; has_more && number <= k_most_polled_pages; ++number) {
        const github::Page<github::RunArtifact> page = co_await github::list_repository_artifacts(*m_client, number);
        has_more = page.has_next && m_has_read_artifact_list;
        for (const github::RunArtifact& item : page.items) {
            has_more = has_more && !m_recent_artifacts.contains(item.artifact.id);
            fresh.emplace(item.artifact.id, item);
        }
    }
    m_has_read_artifact_list = true;
    m_recent_artifacts.merge(fresh);
    while (m_recent_artifacts.size() > k_most_recent_artifacts) {
        m_recent_artifacts.erase(m_recent_artifacts.begin());
    }
}

// Reads on while at least two of the runs lie further down; one is cheaper to ask for by itself.
Async<> RunPoller::read_run_list(const FollowedRuns& runs) {
    std::multimap<RunId, Followed*> unseen;
    for (const std::shared_ptr<Followed>& followed : runs) {
        unseen.emplace(followed->id, followed.get());
    }
    for (int number = 1; number <= k_most_polled_pages; ++number) {
        const SteadyTime began = steady_now();
        const github::Page<github::Run> page = co_await github::list_repository_runs(*m_client, number);
        for (const github::Run& run : page.items) {
            while (const auto entry = unseen.extract(run.id)) {
                entry.mapped()->take_state(run, began);
            }
        }
        if (!page.has_next || page.items.empty() ||
            std::distance(unseen.begin(), unseen.lower_bound(page.items.back().id)) < 2) {
            break;
        }
    }
}

}  // namespace kernelpad
