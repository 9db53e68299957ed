#pragma once

#include "launcher/service/share/links.hpp"
#include "launcher/service/share/shares.hpp"

namespace kernelpad::service {

// Returns the token of the job's shared files. It is the same after a restart, so that a second copy replaces the
// first. The page's token cannot be derived from it.
[[nodiscard]] std::string profile_token(const JobRecord& job);

// Copies profiles to where they need no login and outlive GitHub's artifacts.
class ProfileKeeper {
public:
    ProfileKeeper(Shares& shares, const Links& links) : m_shares(shares), m_links(links) {}

    // Sets the links of each profile run, and of a local job's artifacts. What cannot be kept becomes a warning in the
    // result. Throws only an outage of the backend, and only if `may_retry`.
    Async<> keep(const JobRecord& job, Backend& backend, Result& result, bool may_retry);

private:
    Async<> copy_and_link(const JobRecord& job, Backend& backend, Result& result);

    Shares& m_shares;
    const Links& m_links;
    Semaphore m_permits{8};
};

}  // namespace kernelpad::service
