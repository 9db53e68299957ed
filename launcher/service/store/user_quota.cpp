#include "launcher/service/store/user_quota.hpp"

#include <fmt/core.h>

#include "common/text/text.hpp"

namespace kernelpad::service {
namespace {

constexpr std::uint64_t k_default_user_jobs = 200;
constexpr std::uint64_t k_default_user_bytes = k_gib;
// A ranked job whose three stages may take 20 minutes each has a run timeout of 2 h 43 min, which fits into this.
constexpr std::chrono::seconds k_default_user_run_timeout = std::chrono::hours(3);

// A team's CI may send all its work under one name, so a default does not bind what an admin sends.
template <typename Amount>
std::optional<Amount> limit_for(const Owner& owner, std::optional<Amount> set, Amount otherwise) {
    if (owner.user.empty()) {
        return std::nullopt;
    }
    return owner.is_submitter ? set.value_or(otherwise) : set;
}

}  // namespace

void require_job_quota(const Options& options, const Owner& owner, std::size_t unfinished_jobs) {
    const std::optional<std::uint64_t> limit = limit_for(owner, options.user_jobs, k_default_user_jobs);
    if (limit && unfinished_jobs >= *limit) {
        throw Declined(Declined::Reason::too_many,
                       fmt::format("'{}' has {} jobs waiting or running, which is the limit for a user", owner.user,
                                   unfinished_jobs),
                       "send the job again when one has ended");
    }
}

std::optional<std::chrono::seconds> run_time_limit(const Options& options, const Owner& owner) {
    return limit_for(owner, options.user_run_timeout, k_default_user_run_timeout);
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): a coroutine owns its arguments
Async<> require_byte_quota(Store& store, const Options& options, Owner owner, std::uint64_t bytes) {
    const std::optional<std::uint64_t> limit = limit_for(owner, options.user_bytes, k_default_user_bytes);
    if (!limit) {
        co_return;
    }
    const std::uint64_t stored = co_await store.count_bytes_of(owner.user);
    if (stored + bytes > *limit) {
        throw StoreFull(
            fmt::format("'{}' has {} stored, and {} more would pass a user's limit of {}; delete some jobs "
                        "or traces, or have --user-mib raised",
                        owner.user, format_bytes(stored), format_bytes(bytes), format_bytes(*limit)));
    }
}

}  // namespace kernelpad::service
