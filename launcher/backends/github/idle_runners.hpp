#pragma once

#include "github/repository.hpp"
#include "launcher/launch/backend.hpp"

namespace kernelpad {

// Tells idle runners from busy and offline ones in the repository's list, which is read again when it is old.
class IdleRunners {
public:
    // Returns nothing if no runner has the label. GitHub lists neither an organisation's runners nor an empty pool.
    Async<std::optional<RunnerCounts>> count(github::Client& client, std::string label);

private:
    // The list is empty for a token without admin rights.
    std::vector<github::SelfHostedRunner> m_runners;
    SteadyTime m_fresh_until;
    Semaphore m_lock{1};
};

}  // namespace kernelpad
