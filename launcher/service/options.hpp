#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/base/limits.hpp"
#include "launcher/launch/backend.hpp"

namespace kernelpad::service {

// The service's settings, which docs/service.md explains.
struct Options {
    std::string host = "127.0.0.1";
    // This is the only port from which the Perfetto UI will fetch a trace without https.
    std::uint16_t port = 9001;
    fs::path data;
    // Links begin with this URL, which has no slash at its end. The default is the address that is listened on.
    std::optional<std::string> public_url;
    std::optional<std::string> api_token;
    std::optional<std::string> webhook_secret;

    ServiceLimits backends;
    std::size_t unfinished_jobs = 10'000;
    // These limits apply to each user. user_quota.cpp has their defaults.
    std::optional<std::uint64_t> user_jobs;
    std::optional<std::uint64_t> user_bytes;
    std::optional<std::chrono::seconds> user_run_timeout;
    // The job of a `submit` token may name only these folders of the runners. Every sandbox shows /usr anyway.
    std::vector<fs::path> user_folders{"/usr"};
    // See BackendWindow.
    std::optional<std::size_t> runs_ahead;
    std::size_t connections = 4096;
    // The default is longer than the command line's, because jobs queue behind each other near a contest's deadline.
    std::chrono::seconds queue_timeout = std::chrono::hours(6);
    std::chrono::seconds keep = std::chrono::days(28);
    std::uint64_t quota_bytes = 10 * k_gib;

    Settings settings;
};

}  // namespace kernelpad::service
