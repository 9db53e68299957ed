#pragma once

#include <map>
#include <memory>
#include <optional>

#include "github/dispatcher.hpp"
#include "launcher/backends/github/followed_run.hpp"

namespace kernelpad {

// Keeps the feeds of workflow runs current, with conditional requests.
//
// A few runs are each asked about by themselves, which is free while nothing changes. Many are read from the
// repository's lists of runs and of artifacts, at one cost for all; a run is then asked about by itself only for
// what the lists cannot tell. While webhooks arrive, the lists serve any number of runs, and are read rarely except
// when a run has ended.
class RunPoller : public std::enable_shared_from_this<RunPoller> {
public:
    RunPoller(Executor executor, std::shared_ptr<github::Client> client);

    // Of any age, so its artifacts may lie deep in the list.
    [[nodiscard]] std::shared_ptr<RunFeed> follow(RunId id);
    // Just started, so its id may answer 404 for a while.
    [[nodiscard]] std::shared_ptr<RunFeed> follow_new(const github::StartedRun& started);

    // What a webhook says of a run.
    void take_news(const github::Run& run);

private:
    using FollowedRuns = std::multimap<RunId, std::shared_ptr<FollowedRun>>;

    std::shared_ptr<RunFeed> add(std::shared_ptr<FollowedRun> followed, std::string url);
    [[nodiscard]] bool has_webhooks() const;
    [[nodiscard]] bool is_sharing() const;
    void start_sharing_if_due();

    static Async<> poll_one(std::shared_ptr<RunPoller> self, FollowedRuns::iterator entry);
    static Async<> watch_the_resting(std::shared_ptr<RunPoller> self);
    [[nodiscard]] bool needs_own_look(const FollowedRun& followed) const;
    [[nodiscard]] bool needs_own_state(const FollowedRun& followed) const;
    Async<> look_at(FollowedRun& followed);
    Async<> read_state(FollowedRun& followed);

    // Each list has its own loop, so that no result waits for a long list of runs.
    static Async<> poll_artifact_list(std::shared_ptr<RunPoller> self);
    [[nodiscard]] bool is_artifact_list_due() const;
    Async<> read_artifact_list();
    void hand_out_artifacts();

    static Async<> poll_run_list(std::shared_ptr<RunPoller> self);
    [[nodiscard]] bool is_run_list_due() const;
    [[nodiscard]] Millis state_interval() const;
    Async<> read_run_list();

    void note_list_trouble(const Error& error, FollowedRun& followed);

    Executor m_executor;
    std::shared_ptr<github::Client> m_client;
    Semaphore m_routine_reads;
    FollowedRuns m_followed;
    // The runs that are still new if they are followed a second time.
    std::map<RunId, SteadyTime> m_started_at;
    bool m_is_watching_the_resting = false;
    bool m_is_polling_artifact_list = false;
    bool m_is_polling_run_list = false;
    bool m_is_run_list_failing = false;
    std::optional<SteadyTime> m_last_news_at;
    // When the last reading of each began.
    std::optional<SteadyTime> m_artifact_list_read_at;
    SteadyTime m_run_list_read_at;
    // A webhook can overtake the answer to the dispatch.
    std::map<RunId, github::Run> m_early_news;
    // The newest of the repository, by id. A run can have its artifacts before we know its id.
    std::map<std::uint64_t, github::RunArtifact> m_recent_artifacts;
};

}  // namespace kernelpad
