#pragma once

#include <chrono>

namespace kernelpad::github {

// Every wait and interval in dealing with a run. docs/failures.md says what each is for, in users' terms.
struct Timings {
    using Span = std::chrono::milliseconds;

    // The wait before a retry doubles with each try, from the first to the longest.
    Span first_retry = Span(500);
    Span longest_retry = std::chrono::seconds(16);
    // This is the wait after a secondary rate limit that names no time. It doubles too.
    Span unstated_rate_limit = std::chrono::seconds(60);
    Span longest_rate_limit = std::chrono::minutes(65);
    Span signed_url_life = std::chrono::seconds(50);

    // The run of a dispatch with an unknown outcome is searched for this long before the dispatch is sent again.
    Span dispatch_doubt = std::chrono::seconds(30);
    // An accepted run may stay out of the lists, or answer 404, for this long.
    Span listing_delay = std::chrono::minutes(5);
    Span title_poll = std::chrono::seconds(1);
    Span duplicate_poll = std::chrono::seconds(5);

    // These intervals apply while each run is polled alone. They grow up to the slowest while the run does not change.
    Span artifact_poll = Span(500);
    Span state_poll = std::chrono::seconds(2);
    Span slowest_poll = std::chrono::seconds(5);
    // For this long after a secondary rate limit, those intervals are multiplied by `throttled_slowdown`.
    Span throttled_for = std::chrono::minutes(10);
    int throttled_slowdown = 4;
    // These intervals apply while many runs are followed through the repository's lists.
    Span artifact_list_poll = std::chrono::seconds(1);
    Span run_list_poll = std::chrono::seconds(10);
    // While webhooks report every change, the intervals of the lists are multiplied by this.
    int webhook_slowdown = 10;
    // Webhooks count as working for this long after the last one.
    Span webhook_trust = std::chrono::minutes(10);

    // The result may turn up this long after a successful run.
    Span late_artifact = std::chrono::seconds(10);
    // A run is given up when every poll of it, or every download of its result, has failed for this long.
    Span outage = std::chrono::minutes(10);
    // A cancel, and then a force-cancel, each have this long to take effect.
    Span cancel = std::chrono::seconds(20);
    // The log of a failed run has this long to arrive.
    Span log = std::chrono::seconds(30);
};

}  // namespace kernelpad::github
