#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "github/runs.hpp"

namespace kernelpad::github {

// The runs whose titles hold a key. The finder keeps it current for as long as anyone holds it.
struct TitleSearch {
    std::string key;
    // No such run is older than this.
    SteadyTime since;
    // Whether someone is waiting for it. If nobody is, the lists are read less often.
    bool is_urgent = true;

    // In the order they were found.
    std::vector<Run> found;
    // When the last look began that went through all runs back to `since`.
    SteadyTime looked_at;
    // Why the last look failed.
    std::optional<Error> trouble;
    // Looks in a row that GitHub refused.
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

    static Async<> keep_looking(std::shared_ptr<RunFinder> self);
    Async<> look(const Searches& searches);
    [[nodiscard]] Searches open_searches();

    Executor m_executor;
    std::shared_ptr<Client> m_client;
    std::vector<std::weak_ptr<TitleSearch>> m_searches;
    bool m_is_looking = false;
};

}  // namespace kernelpad::github
