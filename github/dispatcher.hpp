#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "github/run_finder.hpp"

namespace kernelpad::github {

// This limit applies to all inputs of a dispatch together.
inline constexpr std::size_t k_max_input_characters = 65'535;

// Counts the requests for one dispatch that may have started a run. This is stored before each request, so that another
// process can take over after a crash.
struct Sends {
    int count = 0;
    WallTime first_at;
    WallTime last_at;
    // GitHub accepted the last request, without naming the run.
    bool is_accepted = false;
};

struct Dispatch {
    // This is a file name under .github/workflows.
    std::string workflow;
    std::string ref;
    // All values must be strings.
    json::object inputs;
    // The workflow puts this key into the run's title, and no other run's title contains it.
    std::string title_key;
    Sends sends;
    // If set, it is awaited with each change of `sends`, and so before each send.
    std::function<Async<>(Sends)> save_sends;
};

struct StartedRun {
    std::uint64_t id = 0;
    std::string html_url;
    // This is set if the run was found in a list.
    std::optional<Run> run;
};

// Starts one run for each dispatch, although GitHub has no idempotency key and an answer can be lost.
//
// If the outcome of a dispatch is unknown, the dispatcher searches for the run by its title. It sends the dispatch
// again only if the list of runs still lacks it at the end of that search. If two runs turn up in the end, the
// duplicate is cancelled.
class Dispatcher {
public:
    Dispatcher(const Executor& executor, std::shared_ptr<Client> client);

    // Searches for the run of a dispatch that an earlier try sent. Returns nothing if there is none and dispatch() may
    // follow.
    // After `stop` it searches for as long as a run can stay unlisted. If none turns up, it clears the sends and
    // throws.
    Async<std::optional<StartedRun>> recover(Dispatch dispatch, StopSignal& stop);
    // Takes a dispatch whose run an earlier try found, and only watches for duplicates of that run.
    void resume(const Dispatch& dispatch, std::uint64_t run_id);

    // After `stop` nothing more is sent, but the run of an earlier send is still searched for. If the outcome stays
    // unknown, the error says so and gives the title's key.
    Async<StartedRun> dispatch(Dispatch dispatch, StopSignal& stop);

    // If that dispatch was sent more than once, searches a last time for a duplicate. Returns a warning if one may
    // still turn up.
    Async<std::optional<std::string>> finish(std::string title_key);

private:
    struct DuplicateWatch;

    // Returns nothing if GitHub accepted the dispatch without naming the run.
    Async<std::optional<StartedRun>> send(Dispatch& dispatch, StopSignal& stop);
    Async<StartedRun> find_accepted(TitleSearch& search, const Dispatch& dispatch, StopSignal& stop);
    Async<std::optional<StartedRun>> find(TitleSearch& search, SteadyTime deadline);
    [[nodiscard]] std::shared_ptr<TitleSearch> search_for(const Dispatch& dispatch);
    // Does nothing unless there may be a duplicate. `search` is null if no search has begun yet.
    void watch_for_duplicates(const Dispatch& dispatch, std::shared_ptr<TitleSearch> search, std::uint64_t kept_id);

    Executor m_executor;
    std::shared_ptr<Client> m_client;
    std::shared_ptr<RunFinder> m_finder;
    bool m_server_names_runs = true;
    // GitHub has accepted a dispatch for each of these.
    std::set<std::string> m_known_workflows;
    std::map<std::string, std::shared_ptr<DuplicateWatch>> m_watches;
};

}  // namespace kernelpad::github
