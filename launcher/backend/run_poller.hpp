#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "github/dispatcher.hpp"
#include "launcher/backend/backend.hpp"

namespace kernelpad {

// Keeps the feeds of workflow runs current, with conditional requests.
//
// A few runs are each asked about by themselves, which is free while nothing changes. Many are read from the
// repository's lists of runs and of artifacts, at one cost for all; a run is then asked about by itself only for
// what the lists cannot tell.
class RunPoller : public std::enable_shared_from_this<RunPoller> {
public:
    RunPoller(Executor executor, std::shared_ptr<github::Client> client);

    // Of any age, so its artifacts may lie deep in the list.
    [[nodiscard]] std::shared_ptr<RunFeed> follow(RunId id);
    // Just started, so its id may answer 404 for a while.
    [[nodiscard]] std::shared_ptr<RunFeed> follow_new(const github::StartedRun& started);

private:
    struct Followed;
    using FollowedRuns = std::vector<std::shared_ptr<Followed>>;

    std::shared_ptr<RunFeed> add(std::shared_ptr<Followed> followed, std::string url);
    [[nodiscard]] bool is_sharing() const;

    static Async<> poll_one(std::shared_ptr<RunPoller> self, std::shared_ptr<Followed> followed);
    Async<> look_at(Followed& followed);
    Async<> read_state(Followed& followed);

    static Async<> poll_lists(std::shared_ptr<RunPoller> self);
    Async<> look_at_lists(const FollowedRuns& runs);
    Async<> read_artifact_list();
    Async<> read_run_list(const FollowedRuns& runs);

    Executor m_executor;
    std::shared_ptr<github::Client> m_client;
    FollowedRuns m_followed;
    // The runs that are still new if they are followed a second time.
    std::map<RunId, SteadyTime> m_started_at;
    bool m_is_polling_lists = false;
    bool m_has_read_artifact_list = false;
    SteadyTime m_run_list_read_at;
    // The newest of the repository, by id. A run can have its artifacts before we know its id.
    std::map<std::uint64_t, github::RunArtifact> m_recent_artifacts;
};

}  // namespace kernelpad
