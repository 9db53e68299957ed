#pragma once

#include "launcher/service/options.hpp"
#include "launcher/service/store/store.hpp"

namespace kernelpad::service {

// Throws Declined if a user who has `unfinished_jobs` already may not have another.
void require_job_quota(const Options& options, const Owner& owner, std::size_t unfinished_jobs);

// Returns how long a run of the user's may last, or nothing if there is no limit.
[[nodiscard]] std::optional<std::chrono::seconds> run_time_limit(const Options& options, const Owner& owner);

// Throws StoreFull if `bytes` more would pass the user's limit.
Async<> require_byte_quota(Store& store, const Options& options, Owner owner, std::uint64_t bytes);

}  // namespace kernelpad::service
