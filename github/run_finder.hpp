#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "github/runs.hpp"

namespace kernelpad::github {

// A search for the runs whose titles contain a key. The finder keeps it current for as long as anyone holds it.
struct TitleSearch {
    std::string key;
    // No such run is older than this.
    SteadyTime since;
    // This is true while someone waits for the search. Otherwise the list is read less often.
    bool is_urgent = true;

    // The runs are in the order they were found.
    std::vector<Run> found;
    // This is when the last poll began that went through all runs back to `since`.
    SteadyTime polled_at;
    // This is why the last poll failed.
    std::optional<Error> trouble;
    // GitHub refused this many polls in a row.
    int refusals = 0;
    Wakeup changed;
};

// Finds runs by title in the repository's list. One reading of it serves all searches.
class RunFinder : public std::enable_shared_from_this<RunFinder> {
public:
    RunFinder(Executor executor, std::shared_ptr<Client> client);

    [[nodiscard]] std::shared_ptr<TitleSearch> search(std::string key, SteadyTime since);

private:
    using Searches = std::vector<std::shared_ptr<TitleSearch>>;

    static Async<> keep_polling(std::shared_ptr<RunFinder> self);
    Async<> poll(const Searches& searches);
    [[nodiscard]] Searches open_searches();

    Executor m_executor;
    std::shared_ptr<Client> m_client;
    std::vector<std::weak_ptr<TitleSearch>> m_searches;
    bool m_is_polling = false;
};

}  // namespace kernelpad::github
