#pragma once

#include <chrono>

namespace kernelpad::github {

// Every wait and interval in dealing with a run. docs/failures.md says what each is for, in users' terms.
struct Timings {
    using Span = std::chrono::milliseconds;

    // Doubles with each try, up to the longest.
    Span first_retry = Span(500);
    Span longest_retry = std::chrono::seconds(16);
    // For a secondary rate limit that names no time. Doubles too.
    Span unstated_rate_limit = std::chrono::seconds(60);
    Span longest_rate_limit = std::chrono::minutes(65);
    Span signed_url_life = std::chrono::seconds(50);

    // How long a dispatch of unknown outcome is looked for before it is sent again.
    Span dispatch_doubt = std::chrono::seconds(30);
    // How long an accepted run may stay out of the lists, or answer 404.
    Span listing_delay = std::chrono::minutes(5);
    Span title_poll = std::chrono::seconds(1);
    Span duplicate_poll = std::chrono::seconds(5);

    // While few runs are followed, each by itself. These hold when a run has just changed, and then grow.
    Span artifact_poll = Span(500);
    Span state_poll = std::chrono::seconds(2);
    Span slowest_poll = std::chrono::seconds(5);
    // For so long after a secondary rate limit, they are so many times as long.
    Span wariness = std::chrono::minutes(10);
    int wary_slowdown = 4;
    // While many are, through the repository's lists.
    Span shared_artifact_poll = std::chrono::seconds(1);
    Span shared_state_poll = std::chrono::seconds(10);
    // While webhooks tell of every change, the lists are only the safety net, and are read this much less often.
    int webhook_slowdown = 10;
    // How long after the last webhook they still count as working.
    Span webhook_trust = std::chrono::minutes(10);

    // How long after a successful run its result may still turn up.
    Span late_artifact = std::chrono::seconds(10);
    // How long every look at a run, or at its listed result, may fail before it is given up.
    Span outage = std::chrono::minutes(10);
    // How long a cancel, and then a force-cancel, has to take effect.
    Span cancel = std::chrono::seconds(20);
    // How long the log of a failed run has to arrive.
    Span log = std::chrono::seconds(30);
};

}  // namespace kernelpad::github
