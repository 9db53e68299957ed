#pragma once

#include "github/repository.hpp"
#include "launcher/service/jobs/jobs.hpp"

namespace kernelpad::service {

// How busy each GPU is. The jobs are this service's own, so counting them costs no request.
class Queues {
public:
    // `client` is null without a repository.
    Queues(const Jobs& jobs, github::Client* client) : m_jobs(jobs), m_client(client) {}

    // As kernelbot's RunnerQueueStatus.
    Async<json::object> status_of(const Gpu& gpu);

private:
    Async<> refresh_runners();
    [[nodiscard]] std::optional<std::size_t> count_idle_runners(const Gpu& gpu) const;

    const Jobs& m_jobs;
    github::Client* m_client;
    // Unknown to a token without admin rights.
    std::optional<std::vector<github::SelfHostedRunner>> m_runners;
    SteadyTime m_fresh_until;
    Semaphore m_turn{1};
};

}  // namespace kernelpad::service
