#include "github/dispatcher.hpp"

#include <set>

#include <fmt/format.h>

#include "common/base/encoding.hpp"
#include "common/json/fields.hpp"
#include "common/text/text.hpp"
#include "github/repository.hpp"

namespace kernelpad::github {
namespace {

constexpr int k_most_sends = 3;
constexpr int k_most_doublings = 10;
constexpr int k_most_refused_polls = 3;
constexpr const char* k_details_key = "return_run_details";

// Returns nothing for a 204 or an unreadable body. GitHub has accepted the dispatch all the same.
std::optional<StartedRun> run_named_in(const http::Response& response) {
    try {
        const json::value body = parse_json(response.body, "the answer");
        const Fields fields(body, "the answer");
        return StartedRun{.id = fields.get<std::uint64_t>("workflow_run_id"), .html_url = fields.text("html_url")};
    } catch (const Error&) {
        return std::nullopt;
    }
}

// Older servers refuse `return_run_details` in words that are not known, so any unexplained validation error may mean
// that.
bool may_refuse_details(const http::Response& response) {
    return (response.status == 400 || response.status == 422) && dispatch_hint(message_of(response)).empty();
}

Error dispatch_refusal(const http::Response& response, const Purpose& purpose) {
    const Error error = outage_if_denied(refusal(response, purpose));
    const std::string_view first_hint =
        response.status == 404 ? "the workflow must be on the default branch (`kernelpad init` writes it); " : "";
    return {is_about_workflow(message_of(response)) ? ErrorKind::unavailable : error.kind(), error.what(),
            std::string(first_hint) + error.hint()};
}

ErrorKind kind_unless_stopped(ErrorKind kind, const StopSignal& stop) {
    return stop.is_requested() ? ErrorKind::interrupted : kind;
}

Error unknown_outcome(const Dispatch& dispatch, std::string_view reason, ErrorKind kind) {
    return {kind,
            fmt::format("it is unknown whether {} was started: {}. If it was, the run's title contains {}",
                        dispatch.workflow, reason, dispatch.title_key),
            "look for that title in the repository's Actions tab before you run the job again"};
}

SteadyTime as_steady(WallTime time) {
    return steady_now() - (wall_now() - time);
}

Async<> record_sends(Dispatch& dispatch, Sends sends) {
    dispatch.sends = sends;
    if (dispatch.save_sends) {
        co_await dispatch.save_sends(sends);
    }
}

}  // namespace

// Cancels every run with the title but the one that is kept.
struct Dispatcher::DuplicateWatch {
    std::shared_ptr<Client> client;
    std::shared_ptr<TitleSearch> search;
    std::uint64_t kept_id = 0;
    int sends = 0;
    std::set<std::uint64_t> handled;
    StopSignal finishing;
    StopSignal ended;

    static Async<> watch_until_finished(std::shared_ptr<DuplicateWatch> self) {
        const SteadyTime until = steady_now() + self->client->timings().listing_delay;
        TitleSearch& search = *self->search;
        search.is_urgent = false;
        do {
            co_await self->cancel_duplicates();
        } while (co_await run_until(search.changed.wait(), until, &self->finishing));

        search.is_urgent = true;
        search.trouble.reset();
        for (const SteadyTime asked = steady_now(); search.polled_at < asked && !search.trouble;) {
            co_await search.changed.wait();
        }
        co_await self->cancel_duplicates();
        self->search.reset();
        self->ended.request();
    }

    Async<> cancel_duplicates() {
        // The list is copied, since the search adds to it meanwhile.
        const std::vector<Run> runs = search->found;
        for (const Run& run : runs) {
            if (run.id != kept_id && !handled.contains(run.id)) {
                co_await cancel(run);
            }
        }
    }

    Async<> cancel(const Run& run) {
        std::string outcome = "it had already ended";
        try {
            if (run.status != Run::Status::completed) {
                if (!co_await request_cancel(*client, run.id, Cancel::graceful)) {
                    co_return;
                }
                outcome = "it is being cancelled";
            }
        } catch (const Error& error) {
            outcome = error.what();
        }
        handled.insert(run.id);
        client->notice(fmt::format("run {} is a duplicate of run {}; {}", run.id, kept_id, outcome));
    }
};

Dispatcher::Dispatcher(const Executor& executor, std::shared_ptr<Client> client)
    : m_executor(executor), m_client(std::move(client)), m_finder(std::make_shared<RunFinder>(executor, m_client)) {}

Async<std::optional<StartedRun>> Dispatcher::recover(Dispatch dispatch, StopSignal& stop) {
    const Timings& timings = m_client->timings();
    const Sends& sends = dispatch.sends;
    const std::shared_ptr<TitleSearch> search = search_for(dispatch);
    std::optional<StartedRun> started;
    if (stop.is_requested()) {
        started = co_await find(*search, std::max(as_steady(sends.last_at) + timings.listing_delay, steady_now()));
        if (!started && !search->trouble) {
            const Sends none;
            co_await record_sends(dispatch, none);
            throw unknown_outcome(dispatch, "no run has been listed", ErrorKind::interrupted);
        }
    } else if (sends.is_accepted) {
        started = co_await find_accepted(*search, dispatch, stop);
    } else {
        started = co_await find(*search, std::max(as_steady(sends.last_at) + timings.dispatch_doubt, steady_now()));
    }
    // Several sends without a run suggest that GitHub's list lags. Each further send waits twice as long for it.
    const int excess = std::min(sends.count - k_most_sends, k_most_doublings);
    if (started) {
        watch_for_duplicates(dispatch, search, started->id);
    } else if (search->trouble) {
        throw unknown_outcome(dispatch, search->trouble->what(), kind_unless_stopped(search->trouble->kind(), stop));
    } else if (excess >= 0 && steady_now() < as_steady(sends.last_at) + timings.listing_delay * (1 << excess)) {
        throw unknown_outcome(dispatch, fmt::format("it was sent {} times, and no run has been listed", sends.count),
                              kind_unless_stopped(ErrorKind::unavailable, stop));
    }
    co_return started;
}

void Dispatcher::resume(const Dispatch& dispatch, std::uint64_t run_id) {
    watch_for_duplicates(dispatch, nullptr, run_id);
}

Async<StartedRun> Dispatcher::dispatch(Dispatch dispatch, StopSignal& stop) {
    std::shared_ptr<TitleSearch> search;
    while (true) {
        const Sends before = dispatch.sends;
        std::optional<StartedRun> started;
        std::optional<std::string> doubt;
        std::optional<Error> refusal;
        try {
            started = co_await send(dispatch, stop);
        } catch (const Error& error) {
            if (has_cause(error, ApiError::Cause::in_doubt)) {
                doubt = error.what();
            } else {
                refusal = outage_if_denied(error);
            }
        }
        if (refusal) {
            // This send started nothing, but an earlier one may have.
            co_await record_sends(dispatch, before);
            throw before.count == 0
                ? *refusal
                : unknown_outcome(dispatch, refusal->what(), kind_unless_stopped(refusal->kind(), stop));
        }

        if (!started && !search) {
            search = search_for(dispatch);
        }
        if (doubt) {
            m_client->notice(fmt::format("{}; looking for the run before the dispatch is sent again", *doubt));
            started = co_await find(*search, steady_now() + m_client->timings().dispatch_doubt);
        } else if (!started) {
            dispatch.sends.is_accepted = true;
            co_await record_sends(dispatch, dispatch.sends);
            started = co_await find_accepted(*search, dispatch, stop);
        }

        if (started) {
            watch_for_duplicates(dispatch, search, started->id);
            co_return *started;
        }
        if (search->trouble) {
            throw unknown_outcome(dispatch, fmt::format("{}; {}", *doubt, search->trouble->what()),
                                  kind_unless_stopped(search->trouble->kind(), stop));
        }
        if (dispatch.sends.count >= k_most_sends || stop.is_requested()) {
            throw unknown_outcome(dispatch, *doubt + ", and no run has been listed",
                                  kind_unless_stopped(ErrorKind::unavailable, stop));
        }
    }
}

Async<std::optional<std::string>> Dispatcher::finish(std::string title_key) {
    const auto entry = m_watches.extract(title_key);
    if (!entry) {
        co_return std::nullopt;
    }
    DuplicateWatch& watch = *entry.mapped();
    watch.finishing.request();
    co_await watch.ended.wait(steady_now() + m_client->timings().cancel);
    if (std::ssize(watch.handled) + 1 >= watch.sends) {
        co_return std::nullopt;
    }
    co_return fmt::format(
        "the dispatch was sent {} times, and what became of one is unknown; any run but {} whose title contains {} is "
        "a duplicate",
        watch.sends, watch.kept_id, title_key);
}

Async<std::optional<StartedRun>> Dispatcher::send(Dispatch& dispatch, StopSignal& stop) {
    Call call{.method = "POST",
              .path = fmt::format("actions/workflows/{}/dispatches", percent_encode(dispatch.workflow)),
              .purpose = {fmt::format("start {} in {}", dispatch.workflow, m_client->options().repo), "Actions: write"},
              .kind = Call::Kind::once,
              .stop = &stop};
    // The client repeats only a try that certainly did nothing, so all its tries are one send.
    call.before_try = [&dispatch, before = dispatch.sends] {
        const WallTime now = wall_now();
        return record_sends(
            dispatch,
            {.count = before.count + 1, .first_at = before.count > 0 ? before.first_at : now, .last_at = now});
    };
    for (bool asks_for_details = m_server_names_runs;; asks_for_details = false) {
        json::object body{{"ref", dispatch.ref}, {"inputs", dispatch.inputs}};
        if (asks_for_details) {
            body[k_details_key] = true;
        }
        call.body = write_json(body);
        const http::Response response = co_await m_client->send(call);
        if (response.is_success()) {
            m_server_names_runs = m_server_names_runs && asks_for_details;
            m_known_workflows.insert(dispatch.workflow);
            co_return run_named_in(response);
        }
        if (!asks_for_details || !may_refuse_details(response)) {
            // A job that asks for a GPU whose workflow the repository never had is at fault itself.
            bool is_unknown_workflow = false;
            if (response.status == 404 && !m_known_workflows.contains(dispatch.workflow)) {
                is_unknown_workflow = co_await is_workflow_missing(*m_client, dispatch.workflow);
            }
            const Error error = dispatch_refusal(response, call.purpose);
            throw Error(is_unknown_workflow ? ErrorKind::failed : error.kind(), error.what(), error.hint());
        }
    }
}

// The run exists, so it is never sent again, however long the list takes.
Async<StartedRun> Dispatcher::find_accepted(TitleSearch& search, const Dispatch& dispatch, StopSignal& stop) {
    const Timings& timings = m_client->timings();
    std::optional<StartedRun> started;
    if (!co_await run_until(store_result(find(search, steady_now() + timings.listing_delay), started), k_never,
                            &stop)) {
        started = co_await find(search, steady_now() + timings.dispatch_doubt);
    }
    if (started) {
        co_return *started;
    }
    throw Error(
        kind_unless_stopped(search.trouble ? search.trouble->kind() : ErrorKind::failed, stop),
        fmt::format("GitHub accepted the dispatch of {}, but no run whose title contains {} was found{}",
                    dispatch.workflow, dispatch.title_key,
                    search.trouble ? fmt::format(": {}", search.trouble->what()) : ""),
        "the run may be going all the same; " + (search.trouble && !search.trouble->hint().empty()
                                                     ? search.trouble->hint()
                                                     : "check that the workflow's run-name shows the run_id input"));
}

// Returns nothing once a poll that began after the deadline has not found the run. It also returns nothing if the polls
// keep failing, and `search.trouble` then says why.
Async<std::optional<StartedRun>> Dispatcher::find(TitleSearch& search, SteadyTime deadline) {
    const SteadyTime last_chance = deadline + m_client->timings().dispatch_doubt;
    while (search.found.empty()) {
        if (search.refusals >= k_most_refused_polls ||
            (search.trouble ? steady_now() >= last_chance : search.polled_at >= deadline)) {
            co_return std::nullopt;
        }
        co_await search.changed.wait();
    }
    const Run& run = *std::ranges::min_element(search.found, {}, &Run::id);
    co_return StartedRun{.id = run.id, .html_url = run.html_url, .run = run};
}

std::shared_ptr<TitleSearch> Dispatcher::search_for(const Dispatch& dispatch) {
    return m_finder->search(dispatch.title_key, as_steady(dispatch.sends.first_at));
}

void Dispatcher::watch_for_duplicates(const Dispatch& dispatch, std::shared_ptr<TitleSearch> search,
                                      std::uint64_t kept_id) {
    if (dispatch.sends.count <= 1 && (!search || search->found.size() <= 1)) {
        return;
    }
    const auto watch = std::make_shared<DuplicateWatch>();
    m_watches[dispatch.title_key] = watch;
    watch->client = m_client;
    watch->search = search ? std::move(search) : search_for(dispatch);
    watch->kept_id = kept_id;
    watch->sends = dispatch.sends.count;
    spawn(m_executor, DuplicateWatch::watch_until_finished(watch));
}

}  // namespace kernelpad::github
