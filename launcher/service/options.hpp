#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

#include "common/base/limits.hpp"
#include "launcher/settings.hpp"

namespace kernelpad::service {

// See docs/service.md.
struct Options {
    std::string host = "127.0.0.1";
    // The one port on which the Perfetto UI will fetch a trace without https.
    std::uint16_t port = 9001;
    fs::path data;
    // With no slash at its end. By default the address that is listened on.
    std::optional<std::string> public_url;
    std::optional<std::string> api_token;
    std::optional<std::string> webhook_secret;

    std::size_t dispatches_per_minute = 80;
    // At a time. 0 refuses them.
    std::size_t local_jobs = 0;
    std::size_t unfinished_jobs = 10'000;
    std::size_t connections = 4096;
    // Longer than for one run from the command line: near a deadline, jobs queue behind each other.
    std::chrono::seconds queue_timeout = std::chrono::hours(6);
    std::chrono::seconds keep = std::chrono::days(28);
    std::uint64_t quota_bytes = 10 * k_gib;
    // Shortens the waits in dealing with GitHub, for tests.
    double time_scale = 1;

    Settings settings;
};

}  // namespace kernelpad::service
