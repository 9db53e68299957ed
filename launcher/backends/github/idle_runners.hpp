#pragma once

#include "github/repository.hpp"

namespace kernelpad {

// Counts from one list of the repository's runners, which is read again when it is old.
class IdleRunners {
public:
    // Nothing if none has the label: an organisation's runners and idle autoscaled pools are not listed.
    Async<std::optional<std::size_t>> count(github::Client& client, std::string label);

private:
    // Empty for a token without admin rights.
    std::vector<github::SelfHostedRunner> m_runners;
    SteadyTime m_fresh_until;
    Semaphore m_turn{1};
};

}  // namespace kernelpad
