#pragma once

#include <string>

#include "launcher/service/options.hpp"
#include "launcher/service/store/store.hpp"

namespace kernelpad::service {

// A request has room for the largest config, and for a client's white space and escapes.
inline constexpr std::uint64_t k_max_submission_bytes = k_max_config_bytes + (2 * k_mib);

inline constexpr std::size_t k_longest_label_bytes = 256;

// A job that has been checked and can be stored.
struct Submission {
    JobRecord record;
    // The config is JSON text.
    std::string config;
    std::string fingerprint;
};

// Reads the body of POST /v1/jobs, which takes a while for a large job. Throws bad input or Declined.
[[nodiscard]] Submission read_submission(std::string_view body, const Token& caller, const Options& options,
                                         const Backends& backends);

}  // namespace kernelpad::service
