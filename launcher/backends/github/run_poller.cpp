#include "launcher/backends/github/run_poller.hpp"

#include <algorithm>
#include <ranges>
#include <set>

#include "github/paging.hpp"
#include "github/repository.hpp"

namespace kernelpad {
namespace {

// Each run that is polled alone costs up to 85 requests a minute to one endpoint, of the 900 that GitHub allows.
constexpr std::size_t k_most_runs_polled_alone = 4;
// Hundreds of runs can be too deep in the list and need a request each. Without a limit, those requests would leave no
// connection for downloading results.
constexpr std::size_t k_most_routine_reads = 4;
constexpr int k_most_artifact_pages = 20;
// The cache of artifacts holds two full readings of the list.
constexpr std::size_t k_most_recent_artifacts = github::k_page_size * k_most_artifact_pages * 2;
// The list of runs is read this many pages further than the followed runs would fill, since other runs lie in between.
constexpr std::size_t k_spare_run_pages = 20;
constexpr std::size_t k_most_early_webhooks = 256;

}  // namespace

RunPoller::RunPoller(Executor executor, std::shared_ptr<github::Client> client)
    : m_executor(std::move(executor)), m_client(std::move(client)), m_routine_reads(k_most_routine_reads) {}

std::shared_ptr<RunFeed> RunPoller::follow(RunId id) {
    const FollowedRun followed{.id = id, .is_new = m_started_at.contains(id), .needs_own_poll = true};
    return add(std::make_shared<FollowedRun>(followed), "");
}

std::shared_ptr<RunFeed> RunPoller::follow_new(const github::StartedRun& started) {
    const SteadyTime long_ago = steady_now() - m_client->timings().listing_delay;
    // Ids mostly grow with time, so the oldest entries come first.
    while (!m_started_at.empty() && m_started_at.begin()->second < long_ago) {
        m_started_at.erase(m_started_at.begin());
    }
    m_started_at[started.id] = steady_now();

    auto followed = std::make_shared<FollowedRun>(FollowedRun{.id = started.id, .is_new = true});
    if (started.run) {
        followed->update_state(*started.run, steady_now());
    }
    if (const auto early = m_early_webhooks.extract(started.id)) {
        followed->update_state(early.mapped(), steady_now());
    }
    return add(std::move(followed), started.html_url);
}

std::shared_ptr<RunFeed> RunPoller::add(std::shared_ptr<FollowedRun> followed, std::string url) {
    auto feed = std::make_shared<RunFeed>(RunFeed{.id = followed->id, .url = std::move(url)});
    followed->feed = feed;
    followed->publish();
    const auto entry = m_followed.emplace(feed->id, std::move(followed));
    spawn(m_executor, poll_until_idle(shared_from_this(), entry));
    start_lists_if_due();
    return feed;
}

void RunPoller::on_webhook(const github::Run& run) {
    const auto [first, last] = m_followed.equal_range(run.id);
    if (first == last) {
        m_early_webhooks.insert_or_assign(run.id, run);
        if (m_early_webhooks.size() > k_most_early_webhooks) {
            m_early_webhooks.erase(m_early_webhooks.begin());
        }
        return;
    }
    // Only a webhook about a followed run shows that webhooks are set up for this repository.
    m_last_webhook_at = steady_now();
    for (const auto& [id, followed] : std::ranges::subrange(first, last)) {
        followed->update_state(run, steady_now());
        followed->publish();
    }
    start_lists_if_due();
}

bool RunPoller::has_webhooks() const {
    return m_last_webhook_at && steady_now() < *m_last_webhook_at + m_client->timings().webhook_trust;
}

bool RunPoller::uses_lists() const {
    return m_followed.size() > (has_webhooks() ? 0 : k_most_runs_polled_alone);
}

void RunPoller::start_lists_if_due() {
    if (uses_lists() && !std::exchange(m_is_polling_artifact_list, true)) {
        spawn(m_executor, poll_artifact_list(shared_from_this()));
    }
    if (uses_lists() && !std::exchange(m_is_polling_run_list, true)) {
        spawn(m_executor, poll_run_list(shared_from_this()));
    }
}

Async<> RunPoller::poll_until_idle(std::shared_ptr<RunPoller> self, FollowedRuns::iterator entry) {
    const github::Timings& timings = self->m_client->timings();
    const std::shared_ptr<FollowedRun> followed = entry->second;
    while (followed->has_follower()) {
        Millis interval = timings.artifact_poll;
        Millis quiet_interval{0};
        std::optional<github::ApiError> not_found;
        followed->urgent_since =
            followed->is_urgent() ? std::optional(followed->urgent_since.value_or(steady_now())) : std::nullopt;
        try {
            if (self->needs_own_poll(*followed)) {
                co_await self->poll_alone(*followed);
                followed->needs_own_poll = false;
                interval *= 1 + static_cast<int>(followed->artifacts.size() / github::k_page_size);
                quiet_interval = self->uses_lists() ? Millis(0) : followed->poll_interval(*self->m_client);
            } else if (self->needs_own_state(*followed)) {
                const Semaphore::Permit permit = self->m_routine_reads.try_acquire();
                if (permit || followed->is_urgent()) {
                    co_await self->read_state(*followed);
                    followed->publish();
                }
            }
        } catch (const Error& error) {
            const auto* api_error = dynamic_cast<const github::ApiError*>(&error);
            if (api_error != nullptr && api_error->status() == 404 && (followed->run || followed->is_new)) {
                not_found = *api_error;
            } else {
                followed->publish_trouble(error, timings);
            }
            // Unlike a 304, an error counts against the rate limit.
            interval = timings.state_poll;
        }
        if (not_found) {
            co_await self->publish_not_found(*followed, *not_found);
        }
        const SteadyTime quiet_until = steady_now() + quiet_interval;
        co_await sleep_for(interval);
        // The wait is made in steps, so that a deadline or a cancellation does not wait for a long interval.
        while (steady_now() < quiet_until && followed->has_follower() && !followed->needs_poll() &&
               !self->uses_lists()) {
            co_await sleep_until(std::min(quiet_until, steady_now() + timings.artifact_poll));
        }
        if (followed->has_follower() && !self->needs_own_poll(*followed) && !followed->is_urgent()) {
            followed->is_idle = true;
            followed->urgent_since.reset();
            if (!std::exchange(self->m_is_polling_idle_runs, true)) {
                spawn(self->m_executor, poll_idle_runs(self));
            }
            co_return;
        }
    }
    self->m_followed.erase(entry);
}

// One loop watches all idle runs, since thousands of sleeping coroutines would take more memory than the runs do.
Async<> RunPoller::poll_idle_runs(std::shared_ptr<RunPoller> self) {
    while (std::ranges::any_of(std::views::values(self->m_followed), &FollowedRun::is_idle)) {
        std::size_t routine_reads = 0;
        for (auto next = self->m_followed.begin(); next != self->m_followed.end();) {
            const auto entry = next++;
            FollowedRun& followed = *entry->second;
            if (followed.is_idle &&
                (!followed.has_follower() || self->needs_own_poll(followed) || followed.is_urgent() ||
                 (self->needs_own_state(followed) && ++routine_reads <= k_most_routine_reads))) {
                followed.is_idle = false;
                spawn(self->m_executor, poll_until_idle(self, entry));
            }
        }
        co_await sleep_for(self->m_client->timings().artifact_poll / 2);
    }
    self->m_is_polling_idle_runs = false;
}

bool RunPoller::needs_own_poll(const FollowedRun& followed) const {
    // The result of a run that has ended is most likely in the list of artifacts, so that list is read once more first.
    return !uses_lists() || followed.needs_own_poll ||
           (followed.lacks_final_artifacts() && m_artifact_list_read_at >= followed.end_seen_at);
}

// A run's state is requested by itself only when the list of runs has failed to show it. During an outage it is not,
// because more requests would not help.
bool RunPoller::needs_own_state(const FollowedRun& followed) const {
    const SteadyTime now = steady_now();
    const bool is_overdue =
        !followed.has_ended() &&
        m_run_list_read_at >= std::max(followed.since, followed.run_seen_at) + (2 * state_interval());
    return !m_is_run_list_failing &&
           (is_overdue || followed.urgent_since.value_or(now) + m_client->timings().artifact_poll <= now);
}

Async<> RunPoller::poll_alone(FollowedRun& followed) {
    if (!followed.run) {
        co_await read_state(followed);
    }
    const bool had_ended = followed.has_ended();
    const std::size_t known = followed.artifacts.size();
    followed.artifacts = co_await github::list_artifacts(*m_client, *followed.run);
    followed.has_final_artifacts = had_ended;
    followed.changed_at = followed.artifacts.size() == known ? followed.changed_at : steady_now();

    // The state is not read right after a new artifact. It has probably changed, so the request would count against the
    // rate limit, and the artifact is all that the job waits for.
    const github::Timings& timings = m_client->timings();
    const Millis state_life = followed.is_queued()
                                  ? timings.state_poll
                                  : followed.poll_interval(*m_client) * (timings.state_poll / timings.artifact_poll);
    const bool is_due = followed.needs_poll() || steady_now() >= followed.run_seen_at + state_life;
    if (is_due && !had_ended && followed.artifacts.size() == known) {
        co_await read_state(followed);
    }
    followed.publish();
}

Async<> RunPoller::read_state(FollowedRun& followed) {
    const SteadyTime began = steady_now();
    followed.update_state(co_await github::get_run(*m_client, followed.id), began);
}

// A run that is known to have existed may be gone, or the token may have lost its access to the repository.
// NOLINTNEXTLINE(performance-unnecessary-value-param): a coroutine owns its arguments
Async<> RunPoller::publish_not_found(FollowedRun& followed, github::ApiError error) {
    const bool is_hidden = co_await github::is_repository_hidden(*m_client);
    followed.publish_trouble(is_hidden ? github::ApiError(error.cause(), 403, error.what(), error.hint()) : error,
                             m_client->timings());
}

Async<> RunPoller::poll_artifact_list(std::shared_ptr<RunPoller> self) {
    while (self->uses_lists()) {
        const SteadyTime began = steady_now();
        try {
            if (self->is_artifact_list_due()) {
                co_await self->read_artifact_list();
                self->m_artifact_list_read_at = began;
                self->publish_listed_artifacts();
            }
        } catch (const Error& error) {
            for (const auto& [id, followed] : self->m_followed) {
                self->note_list_trouble(error, *followed);
            }
        }
        co_await sleep_for(self->m_client->timings().artifact_list_poll);
    }
    self->m_is_polling_artifact_list = false;
}

bool RunPoller::is_artifact_list_due() const {
    const github::Timings& timings = m_client->timings();
    return !has_webhooks() ||
           m_artifact_list_read_at <= steady_now() - (timings.artifact_list_poll * timings.webhook_slowdown) ||
           std::ranges::any_of(std::views::values(m_followed), &FollowedRun::lacks_final_artifacts);
}

// Reads pages until one holds an artifact that is known already. Anything that this misses is found when its run ends.
Async<> RunPoller::read_artifact_list() {
    std::map<std::uint64_t, github::RunArtifact> fresh;
    bool has_more = true;
    for (int number = 1; has_more && number <= k_most_artifact_pages; ++number) {
        const github::Page<github::RunArtifact> page = co_await github::list_repository_artifacts(*m_client, number);
        has_more = page.has_next && m_artifact_list_read_at.has_value();
        for (const github::RunArtifact& item : page.items) {
            has_more = has_more && !m_recent_artifacts.contains(item.artifact.id);
            fresh.emplace(item.artifact.id, item);
        }
    }
    m_recent_artifacts.merge(fresh);
    while (m_recent_artifacts.size() > k_most_recent_artifacts) {
        m_recent_artifacts.erase(m_recent_artifacts.begin());
    }
}

void RunPoller::publish_listed_artifacts() {
    for (const auto& [id, recent] : m_recent_artifacts) {
        const auto [first, last] = m_followed.equal_range(recent.run_id);
        for (const auto& [run_id, followed] : std::ranges::subrange(first, last)) {
            // A run that awaits its own poll is skipped, since it may have older artifacts or a failure of its own.
            if (!followed->needs_own_poll && std::ranges::count(followed->artifacts, id, &Artifact::id) == 0) {
                followed->artifacts.push_back(recent.artifact);
                followed->publish();
            }
        }
    }
    for (const auto& [id, followed] : m_followed) {
        if (followed->failing_since && followed->run && !followed->is_urgent() && !needs_own_poll(*followed)) {
            followed->publish();
        }
    }
}

Async<> RunPoller::poll_run_list(std::shared_ptr<RunPoller> self) {
    const github::Timings& timings = self->m_client->timings();
    while (self->uses_lists()) {
        const SteadyTime began = steady_now();
        Millis interval = timings.artifact_poll / 2;
        try {
            if (self->is_run_list_due()) {
                interval = timings.artifact_list_poll;
                co_await self->read_run_list();
                self->m_run_list_read_at = began;
                self->m_is_run_list_failing = false;
            }
        } catch (const Error& error) {
            self->m_is_run_list_failing = true;
            for (const auto& [id, followed] : self->m_followed) {
                if (!followed->run || followed->is_urgent() ||
                    github::has_cause(error, github::ApiError::Cause::refused)) {
                    self->note_list_trouble(error, *followed);
                }
            }
        }
        co_await sleep_for(interval);
    }
    self->m_is_polling_run_list = false;
}

bool RunPoller::is_run_list_due() const {
    const github::Timings& timings = m_client->timings();
    // While only a few runs are urgent, a request for each is cheaper than the pages of the list.
    const std::size_t urgent = std::ranges::count_if(std::views::values(m_followed), &FollowedRun::is_urgent);
    return urgent > m_followed.size() / github::k_page_size || m_is_run_list_failing ||
           steady_now() >= m_run_list_read_at + timings.run_list_poll * (has_webhooks() ? timings.webhook_slowdown : 1);
}

// Returns how old a run's state may get. Each new run shifts every page of the list, so every page that is read counts
// against the rate limit. A long list is therefore read to its end less often, which keeps the hourly cost the same.
Millis RunPoller::state_interval() const {
    const github::Timings& timings = m_client->timings();
    const auto pages = static_cast<int>(m_followed.size() / github::k_page_size);
    return timings.run_list_poll * std::max(has_webhooks() ? timings.webhook_slowdown : 1, pages / 2);
}

// Reads further pages while at least two runs that are due lie on them. A single run is cheaper to request by itself.
Async<> RunPoller::read_run_list() {
    std::set<RunId> due;
    const SteadyTime old = steady_now() - state_interval() + m_client->timings().artifact_list_poll;
    for (const auto& [id, followed] : m_followed) {
        if (!followed->has_ended() && (!followed->run || followed->run_seen_at <= old || followed->is_urgent())) {
            due.insert(id);
        }
    }
    const std::size_t most_pages = (m_followed.size() / github::k_page_size) + k_spare_run_pages;
    for (int number = 1; std::cmp_less_equal(number, most_pages); ++number) {
        const SteadyTime began = steady_now();
        const github::Page<github::Run> page = co_await github::list_repository_runs(*m_client, number);
        for (const github::Run& run : page.items) {
            due.erase(run.id);
            const auto [first, last] = m_followed.equal_range(run.id);
            for (const auto& [id, followed] : std::ranges::subrange(first, last)) {
                followed->update_state(run, began);
                if (!followed->needs_own_poll) {
                    followed->publish();
                }
            }
        }
        if (!page.has_next || page.items.empty() ||
            std::distance(due.begin(), due.lower_bound(page.items.back().id)) < 2) {
            break;
        }
    }
}

void RunPoller::note_list_trouble(const Error& error, FollowedRun& followed) {
    // A token that may not read a list may still read a single run.
    if (github::has_cause(error, github::ApiError::Cause::refused)) {
        followed.needs_own_poll = true;
    } else {
        followed.publish_trouble(error, m_client->timings());
    }
}

}  // namespace kernelpad
