#include "github/run_finder.hpp"

#include <algorithm>

#include "common/text/text.hpp"

namespace kernelpad::github {
namespace {

constexpr int k_most_searched_pages = 50;
// A search goes this much further back, since clocks differ and the list is not exactly in the order of creation.
constexpr std::chrono::seconds k_search_margin{60};

void offer(TitleSearch& search, const Run& run) {
    if (!contains(run.title, search.key)) {
        return;
    }
    const auto known = std::ranges::find(search.found, run.id, &Run::id);
    if (known == search.found.end()) {
        search.found.push_back(run);
    } else {
        *known = run;
    }
}

}  // namespace

RunFinder::RunFinder(Executor executor, std::shared_ptr<Client> client)
    : m_executor(std::move(executor)), m_client(std::move(client)) {}

std::shared_ptr<TitleSearch> RunFinder::search(std::string key, SteadyTime since) {
    auto search = std::make_shared<TitleSearch>(TitleSearch{.key = std::move(key), .since = since});
    m_searches.push_back(search);
    if (!std::exchange(m_is_polling, true)) {
        spawn(m_executor, keep_polling(shared_from_this()));
    }
    return search;
}

Async<> RunFinder::keep_polling(std::shared_ptr<RunFinder> self) {
    const Timings& timings = self->m_client->timings();
    SteadyTime last_poll;
    for (Searches searches = self->open_searches(); !searches.empty(); searches = self->open_searches()) {
        const SteadyTime began = steady_now();
        if (began >= last_poll + timings.duplicate_poll || std::ranges::any_of(searches, &TitleSearch::is_urgent)) {
            last_poll = began;
            std::optional<Error> trouble;
            bool is_refused = false;
            try {
                co_await self->poll(searches);
            } catch (const Error& error) {
                trouble = outage_if_denied(error);
                is_refused = has_cause(error, ApiError::Cause::refused);
            }
            for (const std::shared_ptr<TitleSearch>& search : searches) {
                if (trouble && !search->trouble && search->is_urgent) {
                    self->m_client->notice(std::string("still looking for the run: ") + trouble->what());
                }
                search->trouble = trouble;
                search->refusals = is_refused ? search->refusals + 1 : 0;
                search->polled_at = trouble ? search->polled_at : began;
                search->changed.notify();
            }
        }
        searches.clear();
        co_await sleep_for(timings.title_poll);
    }
    self->m_is_polling = false;
}

Async<> RunFinder::poll(const Searches& searches) {
    const SteadyTime since = (*std::ranges::min_element(searches, {}, &TitleSearch::since))->since;
    for (int number = 1; number <= k_most_searched_pages; ++number) {
        const Page<Run> page = co_await list_repository_runs(*m_client, number);
        for (const Run& run : page.items) {
            for (const std::shared_ptr<TitleSearch>& search : searches) {
                offer(*search, run);
            }
        }
        const WallTime horizon = m_client->server_now() - (steady_now() - since) - k_search_margin;
        if (!page.has_next || page.items.empty()) {
            co_return;
        }
        // The API promises no order. Old runs end the search only if the page lists the newest first.
        const Run& last = page.items.back();
        if (page.items.front().id >= last.id && last.created_at.value_or(horizon) < horizon) {
            co_return;
        }
    }
    throw failure("the repository has too many newer runs to look through");
}

RunFinder::Searches RunFinder::open_searches() {
    std::erase_if(m_searches, [](const auto& search) { return search.expired(); });
    Searches searches;
    for (const std::weak_ptr<TitleSearch>& search : m_searches) {
        searches.push_back(search.lock());
    }
    return searches;
}

}  // namespace kernelpad::github
