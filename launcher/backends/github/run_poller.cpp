#include "launcher/backends/github/run_poller.hpp"

#include <algorithm>
#include <ranges>
#include <set>

#include "github/paging.hpp"

namespace kernelpad {
namespace {

// Each costs up to 85 requests a minute to one endpoint, of the 900 that GitHub allows.
constexpr std::size_t k_most_runs_polled_alone = 4;
// Runs that lie too deep in the list fall due in hundreds, and would take every connection from the results.
constexpr std::size_t k_most_routine_reads = 4;
constexpr int k_most_artifact_pages = 20;
// Two readings of so many pages.
constexpr std::size_t k_most_recent_artifacts = github::k_page_size * k_most_artifact_pages * 2;
// Beyond those that the followed runs would fill, for the runs of others in between.
constexpr std::size_t k_spare_run_pages = 20;
constexpr std::size_t k_most_early_news = 256;

}  // namespace

RunPoller::RunPoller(Executor executor, std::shared_ptr<github::Client> client)
    : m_executor(std::move(executor)), m_client(std::move(client)), m_routine_reads(k_most_routine_reads) {}

std::shared_ptr<RunFeed> RunPoller::follow(RunId id) {
    const FollowedRun followed{.id = id, .is_new = m_started_at.contains(id), .needs_own_look = true};
    return add(std::make_shared<FollowedRun>(followed), "");
}

std::shared_ptr<RunFeed> RunPoller::follow_new(const github::StartedRun& started) {
    const SteadyTime long_ago = steady_now() - m_client->timings().listing_delay;
    // Ids grow with time, nearly enough.
    while (!m_started_at.empty() && m_started_at.begin()->second < long_ago) {
        m_started_at.erase(m_started_at.begin());
    }
    m_started_at[started.id] = steady_now();

    auto followed = std::make_shared<FollowedRun>(FollowedRun{.id = started.id, .is_new = true});
    if (started.run) {
        followed->take_state(*started.run, steady_now());
    }
    if (const auto early = m_early_news.extract(started.id)) {
        followed->take_state(early.mapped(), steady_now());
    }
    return add(std::move(followed), started.html_url);
}

std::shared_ptr<RunFeed> RunPoller::add(std::shared_ptr<FollowedRun> followed, std::string url) {
    auto feed = std::make_shared<RunFeed>(RunFeed{.id = followed->id, .url = std::move(url)});
    followed->feed = feed;
    followed->publish();
    const auto entry = m_followed.emplace(feed->id, std::move(followed));
    spawn(m_executor, poll_one(shared_from_this(), entry));
    start_sharing_if_due();
    return feed;
}

void RunPoller::take_news(const github::Run& run) {
    const auto [first, last] = m_followed.equal_range(run.id);
    if (first == last) {
        m_early_news.insert_or_assign(run.id, run);
        if (m_early_news.size() > k_most_early_news) {
            m_early_news.erase(m_early_news.begin());
        }
        return;
    }
    // Only news of our own runs shows that the webhook covers this repository.
    m_last_news_at = steady_now();
    for (const auto& [id, followed] : std::ranges::subrange(first, last)) {
        followed->take_state(run, steady_now());
        followed->publish();
    }
    start_sharing_if_due();
}

bool RunPoller::has_webhooks() const {
    return m_last_news_at && steady_now() < *m_last_news_at + m_client->timings().webhook_trust;
}

bool RunPoller::is_sharing() const {
    return m_followed.size() > (has_webhooks() ? 0 : k_most_runs_polled_alone);
}

void RunPoller::start_sharing_if_due() {
    if (is_sharing() && !std::exchange(m_is_polling_artifact_list, true)) {
        spawn(m_executor, poll_artifact_list(shared_from_this()));
    }
    if (is_sharing() && !std::exchange(m_is_polling_run_list, true)) {
        spawn(m_executor, poll_run_list(shared_from_this()));
    }
}

Async<> RunPoller::poll_one(std::shared_ptr<RunPoller> self, FollowedRuns::iterator entry) {
    const github::Timings& timings = self->m_client->timings();
    const std::shared_ptr<FollowedRun> followed = entry->second;
    while (followed->is_wanted()) {
        Millis interval = timings.artifact_poll;
        Millis quiet_interval{0};
        followed->pressing_since =
            followed->is_pressing() ? std::optional(followed->pressing_since.value_or(steady_now())) : std::nullopt;
        try {
            if (self->needs_own_look(*followed)) {
                co_await self->look_at(*followed);
                followed->needs_own_look = false;
                interval *= 1 + static_cast<int>(followed->artifacts.size() / github::k_page_size);
                quiet_interval = self->is_sharing() ? Millis(0) : followed->look_interval(*self->m_client);
            } else if (self->needs_own_state(*followed)) {
                const Semaphore::Permit turn = self->m_routine_reads.try_acquire();
                if (turn || followed->is_pressing()) {
                    co_await self->read_state(*followed);
                    followed->publish();
                }
            }
        } catch (const Error& error) {
            followed->publish_trouble(error, timings);
            // Unlike a 304, an error counts against the rate limit.
            interval = timings.state_poll;
        }
        const SteadyTime quiet_until = steady_now() + quiet_interval;
        co_await sleep_for(interval);
        // In steps, so that a deadline or a cancellation does not wait for a long interval.
        while (steady_now() < quiet_until && followed->is_wanted() && !followed->wants_look() && !self->is_sharing()) {
            co_await sleep_until(std::min(quiet_until, steady_now() + timings.artifact_poll));
        }
        if (followed->is_wanted() && !self->needs_own_look(*followed) && !followed->is_pressing()) {
            followed->is_resting = true;
            followed->pressing_since.reset();
            if (!std::exchange(self->m_is_watching_the_resting, true)) {
                spawn(self->m_executor, watch_the_resting(self));
            }
            co_return;
        }
    }
    self->m_followed.erase(entry);
}

// One loop for all, since a sleeping coroutine for each of thousands costs more memory than the runs themselves.
Async<> RunPoller::watch_the_resting(std::shared_ptr<RunPoller> self) {
    while (std::ranges::any_of(std::views::values(self->m_followed), &FollowedRun::is_resting)) {
        std::size_t routine_reads = 0;
        for (auto next = self->m_followed.begin(); next != self->m_followed.end();) {
            const auto entry = next++;
            FollowedRun& followed = *entry->second;
            if (followed.is_resting &&
                (!followed.is_wanted() || self->needs_own_look(followed) || followed.is_pressing() ||
                 (self->needs_own_state(followed) && ++routine_reads <= k_most_routine_reads))) {
                followed.is_resting = false;
                spawn(self->m_executor, poll_one(self, entry));
            }
        }
        co_await sleep_for(self->m_client->timings().artifact_poll / 2);
    }
    self->m_is_watching_the_resting = false;
}

bool RunPoller::needs_own_look(const FollowedRun& followed) const {
    // An ended run's result is most likely in the list, so that gets one more reading first.
    return !is_sharing() || followed.needs_own_look ||
           (followed.is_unsettled() && m_artifact_list_read_at >= followed.end_seen_at);
}

// If the list of runs has had its chance. In an outage, more requests help nobody.
bool RunPoller::needs_own_state(const FollowedRun& followed) const {
    const SteadyTime now = steady_now();
    const bool is_overdue =
        !followed.has_ended() &&
        m_run_list_read_at >= std::max(followed.since, followed.run_seen_at) + (2 * state_interval());
    return !m_is_run_list_failing &&
           (is_overdue || followed.pressing_since.value_or(now) + m_client->timings().artifact_poll <= now);
}

Async<> RunPoller::look_at(FollowedRun& followed) {
    if (!followed.run) {
        co_await read_state(followed);
    }
    const bool had_ended = followed.has_ended();
    const std::size_t known = followed.artifacts.size();
    followed.artifacts = co_await github::list_artifacts(*m_client, *followed.run);
    followed.is_settled = had_ended;
    followed.changed_at = followed.artifacts.size() == known ? followed.changed_at : steady_now();

    // After a new artifact the state is likely to have changed too, which would count, and unlikely to matter.
    const github::Timings& timings = m_client->timings();
    const Millis state_life = followed.is_queued()
                                  ? timings.state_poll
                                  : followed.look_interval(*m_client) * (timings.state_poll / timings.artifact_poll);
    const bool is_due = followed.wants_look() || steady_now() >= followed.run_seen_at + state_life;
    if (is_due && !had_ended && followed.artifacts.size() == known) {
        co_await read_state(followed);
    }
    followed.publish();
}

Async<> RunPoller::read_state(FollowedRun& followed) {
    const SteadyTime began = steady_now();
    followed.take_state(co_await github::get_run(*m_client, followed.id), began);
}

Async<> RunPoller::poll_artifact_list(std::shared_ptr<RunPoller> self) {
    while (self->is_sharing()) {
        const SteadyTime began = steady_now();
        try {
            if (self->is_artifact_list_due()) {
                co_await self->read_artifact_list();
                self->m_artifact_list_read_at = began;
                self->hand_out_artifacts();
            }
        } catch (const Error& error) {
            for (const auto& [id, followed] : self->m_followed) {
                self->note_list_trouble(error, *followed);
            }
        }
        co_await sleep_for(self->m_client->timings().shared_artifact_poll);
    }
    self->m_is_polling_artifact_list = false;
}

bool RunPoller::is_artifact_list_due() const {
    const github::Timings& timings = m_client->timings();
    return !has_webhooks() ||
           m_artifact_list_read_at <= steady_now() - (timings.shared_artifact_poll * timings.webhook_slowdown) ||
           std::ranges::any_of(std::views::values(m_followed), &FollowedRun::is_unsettled);
}

// Reads down to the first page with something known on it. What that misses is found when its run ends.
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

void RunPoller::hand_out_artifacts() {
    for (const auto& [id, recent] : m_recent_artifacts) {
        const auto [first, last] = m_followed.equal_range(recent.run_id);
        for (const auto& [run_id, followed] : std::ranges::subrange(first, last)) {
            // A run that awaits its own look may have older artifacts, and its own trouble.
            if (!followed->needs_own_look && std::ranges::count(followed->artifacts, id, &Artifact::id) == 0) {
                followed->artifacts.push_back(recent.artifact);
                followed->publish();
            }
        }
    }
    for (const auto& [id, followed] : m_followed) {
        if (followed->failing_since && followed->run && !followed->is_pressing() && !needs_own_look(*followed)) {
            followed->publish();
        }
    }
}

Async<> RunPoller::poll_run_list(std::shared_ptr<RunPoller> self) {
    const github::Timings& timings = self->m_client->timings();
    while (self->is_sharing()) {
        const SteadyTime began = steady_now();
        Millis interval = timings.artifact_poll / 2;
        try {
            if (self->is_run_list_due()) {
                interval = timings.shared_artifact_poll;
                co_await self->read_run_list();
                self->m_run_list_read_at = began;
                self->m_is_run_list_failing = false;
            }
        } catch (const Error& error) {
            self->m_is_run_list_failing = true;
            for (const auto& [id, followed] : self->m_followed) {
                if (!followed->run || followed->is_pressing() ||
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
    // A few that are pressing cost less by themselves than the pages would.
    const std::size_t pressing = std::ranges::count_if(std::views::values(m_followed), &FollowedRun::is_pressing);
    return pressing > m_followed.size() / github::k_page_size || m_is_run_list_failing ||
           steady_now() >=
               m_run_list_read_at + timings.shared_state_poll * (has_webhooks() ? timings.webhook_slowdown : 1);
}

// How old a run's state may get. Each new run shifts every page, so that all of them count. The lower pages of a
// long list are therefore read less often, to cost the same by the hour.
Millis RunPoller::state_interval() const {
    const github::Timings& timings = m_client->timings();
    const auto pages = static_cast<int>(m_followed.size() / github::k_page_size);
    return timings.shared_state_poll * std::max(has_webhooks() ? timings.webhook_slowdown : 1, pages / 2);
}

// Reads on while at least two runs that are due lie further down; one is cheaper to ask for by itself.
Async<> RunPoller::read_run_list() {
    std::set<RunId> due;
    const SteadyTime old = steady_now() - state_interval() + m_client->timings().shared_artifact_poll;
    for (const auto& [id, followed] : m_followed) {
        if (!followed->has_ended() && (!followed->run || followed->run_seen_at <= old || followed->is_pressing())) {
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
                followed->take_state(run, began);
                if (!followed->needs_own_look) {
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
    // A refusal of a list need not hold for each run.
    if (github::has_cause(error, github::ApiError::Cause::refused)) {
        followed.needs_own_look = true;
    } else {
        followed.publish_trouble(error, m_client->timings());
    }
}

}  // namespace kernelpad
