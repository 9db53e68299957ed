#pragma once

#include "github/repository.hpp"

namespace kernelpad {

// Counts idle runners in the repository's list of runners, which is read again when it is old.
class IdleRunners {
public:
    // Returns nothing if no runner has the label. GitHub lists neither an organisation's runners nor an empty pool.
    Async<std::optional<std::size_t>> count(github::Client& client, std::string label);

private:
    // The list is empty for a token without admin rights.
    std::vector<github::SelfHostedRunner> m_runners;
    SteadyTime m_fresh_until;
    Semaphore m_lock{1};
};

}  // namespace kernelpad
