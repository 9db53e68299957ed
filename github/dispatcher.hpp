#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "github/run_finder.hpp"

namespace kernelpad::github {

// For all inputs of a dispatch together.
inline constexpr std::size_t k_max_input_characters = 65'535;

// The sends of one dispatch that may have started a run. Stored before each, they let another process go on from there.
struct Sends {
    int count = 0;
    WallTime first_at;
    WallTime last_at;
    // GitHub took the last one, without naming the run.
    bool is_accepted = false;
};

struct Dispatch {
    // A file name under .github/workflows.
    std::string workflow;
    std::string ref;
    // Strings only.
    json::object inputs;
    // What the workflow will put into the run's title, and what no other run has in its own.
    std::string title_key;
    Sends sends;
    // If set, it is awaited with each change of `sends`, and so before each send.
    std::function<Async<>(Sends)> save_sends;
};

struct StartedRun {
    std::uint64_t id = 0;
    std::string html_url;
    // If it was found in a list.
    std::optional<Run> run;
};

// Starts one run for each dispatch, although GitHub has no idempotency key and an answer can be lost.
//
// A dispatch whose fate is unknown is looked for by title. It is sent again only after the list has been read, at
// the end of that search, without it. If both turn up in the end, the one that is not ours is cancelled.
class Dispatcher {
public:
    Dispatcher(const Executor& executor, std::shared_ptr<Client> client);

    // For a dispatch with sends of an earlier try. Nothing if they started no run and dispatch() may follow.
    // After `stop` it looks for as long as a run can stay unlisted. If none turns up, it clears the sends and throws.
    Async<std::optional<StartedRun>> recover(Dispatch dispatch, StopSignal& stop);
    // The same where that try got as far as the run: only the watch for duplicates is left to do.
    void resume(const Dispatch& dispatch, std::uint64_t run_id);

    // After `stop` nothing more is sent, but what was sent is still looked for.
    // If the outcome stays unknown, the error says so and gives the title's key.
    Async<StartedRun> dispatch(Dispatch dispatch, StopSignal& stop);

    // If that dispatch was sent more than once, takes a last look for a duplicate. Returns a warning if one may
    // still turn up.
    Async<std::optional<std::string>> finish(std::string title_key);

private:
    struct DuplicateWatch;

    // Nothing if GitHub accepted it without naming the run.
    Async<std::optional<StartedRun>> send(Dispatch& dispatch, StopSignal& stop);
    Async<StartedRun> find_accepted(TitleSearch& search, const Dispatch& dispatch, StopSignal& stop);
    Async<std::optional<StartedRun>> find(TitleSearch& search, SteadyTime deadline);
    [[nodiscard]] std::shared_ptr<TitleSearch> search_for(const Dispatch& dispatch);
    // If there may be any. `search` is null if there has been none.
    void watch_for_duplicates(const Dispatch& dispatch, std::shared_ptr<TitleSearch> search, std::uint64_t kept_id);

    Executor m_executor;
    std::shared_ptr<Client> m_client;
    std::shared_ptr<RunFinder> m_finder;
    bool m_server_names_runs = true;
    std::map<std::string, std::shared_ptr<DuplicateWatch>> m_watches;
};

}  // namespace kernelpad::github
