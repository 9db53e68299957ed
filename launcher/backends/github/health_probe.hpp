#pragma once

#include <memory>
#include <optional>

#include "github/client.hpp"

namespace kernelpad {

// Finds out whether GitHub can be used. An idle service makes no request that would show a failure, so this makes one.
// It is conditional, and mostly free.
class HealthProbe : public std::enable_shared_from_this<HealthProbe> {
public:
    HealthProbe(Executor executor, std::shared_ptr<github::Client> client)
        : m_executor(std::move(executor)), m_client(std::move(client)) {}

    // Waits for a slow answer as long as GitHub may take, unless there is a known trouble to report meanwhile.
    Async<std::optional<Error>> check();

private:
    static Async<> probe(std::shared_ptr<HealthProbe> self);
    [[nodiscard]] std::optional<Error> trouble() const;

    Executor m_executor;
    std::shared_ptr<github::Client> m_client;
    // This is set only for a failure that the client's trouble() does not report.
    std::optional<Error> m_failure;
    // This is k_never while a probe is under way.
    SteadyTime m_next_probe_at;
    Wakeup m_probe_ended;
};

}  // namespace kernelpad
