#pragma once

#include <map>
#include <memory>
#include <optional>

#include "github/dispatcher.hpp"
#include "launcher/backends/github/followed_run.hpp"

namespace kernelpad {

// Keeps the feeds of workflow runs current, with conditional requests.
//
// While few runs are followed, each is polled alone, which costs nothing of the rate limit until it changes. With many
// runs, the poller reads the repository's lists of runs and of artifacts, which costs the same for any number of them.
// It then requests a single run only for what the lists cannot tell. While webhooks arrive, it always uses the lists,
// and reads them rarely unless a run has ended.
class RunPoller : public std::enable_shared_from_this<RunPoller> {
public:
    RunPoller(Executor executor, std::shared_ptr<github::Client> client);

    // Follows a run of any age, whose artifacts may lie deep in the repository's list.
    [[nodiscard]] std::shared_ptr<RunFeed> follow(RunId id);
    // Follows a run that has just been started, whose id may answer 404 for a while.
    [[nodiscard]] std::shared_ptr<RunFeed> follow_new(const github::StartedRun& started);

    // Takes the state of a run from a webhook.
    void on_webhook(const github::Run& run);

private:
    using FollowedRuns = std::multimap<RunId, std::shared_ptr<FollowedRun>>;

    std::shared_ptr<RunFeed> add(std::shared_ptr<FollowedRun> followed, std::string url);
    [[nodiscard]] bool has_webhooks() const;
    [[nodiscard]] bool uses_lists() const;
    void start_lists_if_due();

    static Async<> poll_until_idle(std::shared_ptr<RunPoller> self, FollowedRuns::iterator entry);
    static Async<> poll_idle_runs(std::shared_ptr<RunPoller> self);
    [[nodiscard]] bool needs_own_poll(const FollowedRun& followed) const;
    [[nodiscard]] bool needs_own_state(const FollowedRun& followed) const;
    Async<> poll_alone(FollowedRun& followed);
    Async<> read_state(FollowedRun& followed);
    Async<> publish_not_found(FollowedRun& followed, github::ApiError error);

    // Each list has its own loop, so that no result waits for a long list of runs.
    static Async<> poll_artifact_list(std::shared_ptr<RunPoller> self);
    [[nodiscard]] bool is_artifact_list_due() const;
    Async<> read_artifact_list();
    void publish_listed_artifacts();

    static Async<> poll_run_list(std::shared_ptr<RunPoller> self);
    [[nodiscard]] bool is_run_list_due() const;
    [[nodiscard]] Millis state_interval() const;
    Async<> read_run_list();

    void note_list_trouble(const Error& error, FollowedRun& followed);

    Executor m_executor;
    std::shared_ptr<github::Client> m_client;
    Semaphore m_routine_reads;
    FollowedRuns m_followed;
    // These runs were started so recently that they still count as new if they are followed a second time.
    std::map<RunId, SteadyTime> m_started_at;
    bool m_is_polling_idle_runs = false;
    bool m_is_polling_artifact_list = false;
    bool m_is_polling_run_list = false;
    bool m_is_run_list_failing = false;
    std::optional<SteadyTime> m_last_webhook_at;
    // These are the times at which the last reading of each list began.
    std::optional<SteadyTime> m_artifact_list_read_at;
    SteadyTime m_run_list_read_at;
    // A webhook can arrive before the answer to the dispatch, and is kept here until the run is followed.
    std::map<RunId, github::Run> m_early_webhooks;
    // These are the repository's newest artifacts, by id. A run can upload them before the launcher knows the run's id.
    std::map<std::uint64_t, github::RunArtifact> m_recent_artifacts;
};

}  // namespace kernelpad
