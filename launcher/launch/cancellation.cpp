#include "launcher/launch/cancellation.hpp"

#include <fmt/format.h>

namespace kernelpad {
namespace {

// A run that is too new refuses a cancel, so it is asked more than once.
constexpr int k_cancel_requests = 4;

Async<> wait_for_end(RunFeed& feed, SteadyTime deadline) {
    while (feed.state != RunState::completed && steady_now() < deadline) {
        feed.needs_poll = true;
        co_await feed.changed.wait(deadline);
    }
}

// Returns once the run is over. The caller bounds the time.
Async<> cancel_until_over(Backend& backend, RunFeed& feed, CancelKind kind, bool& was_asked) {
    bool accepted = false;
    while (feed.state != RunState::completed) {
        if (!accepted) {
            accepted = co_await backend.request_cancel(feed.id, kind);
            was_asked = true;
        }
        co_await wait_for_end(feed, steady_now() + backend.timeouts().cancel / k_cancel_requests);
    }
}

CancelReport report_of(const RunFeed& feed, const std::optional<Error>& refusal) {
    using Outcome = CancelReport::Outcome;
    if (feed.state != RunState::completed) {
        const std::optional<Error>& cause = refusal ? refusal : feed.trouble;
        return {.outcome = Outcome::unconfirmed,
                .message = fmt::format("the cancellation of {} is unconfirmed: {}", feed.label(),
                                       cause ? cause->what() : "it was not seen to end"),
                .hint = cause && !cause->hint().empty()
                            ? cause->hint()
                            : "it may still hold a runner; look at its page, or repeat `kernelpad cancel`",
                .is_outage = cause && is_outage(*cause)};
    }
    if (feed.was_cancelled()) {
        return {.outcome = Outcome::cancelled, .message = fmt::format("{} was cancelled", feed.label())};
    }
    // A run's "success" is left out, since it would pass for the job's verdict, or for that of the cancellation.
    return {.outcome = Outcome::already_over,
            .message = fmt::format("{} had already ended{}, so nothing was cancelled", feed.label(),
                                   feed.has_succeeded() ? "" : fmt::format(" as '{}'", feed.conclusion))};
}

}  // namespace

Async<CancelReport> cancel_run(Backend& backend, std::shared_ptr<RunFeed> feed, JobObserver& observer) {
    std::optional<Error> refusal;
    bool was_asked = false;
    for (const CancelKind kind : {CancelKind::graceful, CancelKind::forced}) {
        if (feed->state == RunState::completed) {
            break;
        }
        observer.on_progress({kind == CancelKind::graceful ? Phase::cancelling : Phase::force_cancelling});
        try {
            co_await run_until(cancel_until_over(backend, *feed, kind, was_asked),
                               steady_now() + backend.timeouts().cancel);
        } catch (const Error& error) {
            refusal = error;
        }
    }
    if (!was_asked && !refusal) {
        refusal =
            Error(ErrorKind::unavailable, "no request to cancel got through, because of a rate limit or an outage");
    }
    co_return report_of(*feed, refusal);
}

Async<CancelReport> cancel_run(Backend& backend, RunId id, JobObserver& observer) {
    const std::shared_ptr<RunFeed> feed = backend.follow(id);
    while (feed->url.empty()) {
        if (feed->trouble) {
            throw Error(*feed->trouble);
        }
        co_await feed->changed.wait();
    }
    co_return co_await cancel_run(backend, feed, observer);
}

}  // namespace kernelpad
