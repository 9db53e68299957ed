#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/base/limits.hpp"
#include "launcher/launch/backend.hpp"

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

    ServiceLimits backends;
    std::size_t unfinished_jobs = 10'000;
    // For each user. See user_quota.cpp for what holds without them.
    std::optional<std::uint64_t> user_jobs;
    std::optional<std::uint64_t> user_bytes;
    // Of the runners' machines: what the config of a `submit` token may name. Every sandbox shows the first anyway.
    std::vector<fs::path> user_folders{"/usr"};
    // See Line.
    std::size_t runs_ahead = 3;
    std::size_t connections = 4096;
    // Longer than for one run from the command line: near a deadline, jobs queue behind each other.
    std::chrono::seconds queue_timeout = std::chrono::hours(6);
    std::chrono::seconds keep = std::chrono::days(28);
    std::uint64_t quota_bytes = 10 * k_gib;

    Settings settings;
};

}  // namespace kernelpad::service
