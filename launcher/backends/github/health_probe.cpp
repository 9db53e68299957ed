#include "launcher/backends/github/health_probe.hpp"

#include "github/repository.hpp"

namespace kernelpad {
namespace {

constexpr std::chrono::seconds k_probe_life{5};
// GitHub itself gives up on a request after 10 s.
constexpr std::chrono::seconds k_longest_probe{12};
constexpr std::chrono::seconds k_wait_despite_trouble{2};

}  // namespace

Async<std::optional<Error>> HealthProbe::check() {
    if (steady_now() >= m_next_probe_at) {
        m_next_probe_at = k_never;
        spawn(m_executor, probe(shared_from_this()));
    }
    while (m_next_probe_at == k_never) {
        co_await m_probe_ended.wait(steady_now() + k_wait_despite_trouble);
        if (trouble()) {
            break;
        }
    }
    co_return trouble();
}

Async<> HealthProbe::probe(std::shared_ptr<HealthProbe> self) {
    github::Client& client = *self->m_client;
    const auto answers = [&client] { return client.usage().counted + client.usage().not_modified; };
    const std::uint64_t before = answers();
    std::optional<Error> failure;
    try {
        github::Repository repository;
        co_await run_until(store_result(github::get_repository(client), repository), steady_now() + k_longest_probe);
        // The probe may have waited behind other requests. An answer to any of them shows that GitHub is up.
        if (answers() == before) {
            failure.emplace(ErrorKind::unavailable, "GitHub does not answer");
        }
    } catch (const Error& error) {
        failure = error;
    }
    self->m_failure = client.trouble() ? std::nullopt : failure;
    self->m_next_probe_at = steady_now() + k_probe_life;
    self->m_probe_ended.notify();
}

std::optional<Error> HealthProbe::trouble() const {
    const std::optional<Error> known = m_client->trouble();
    return known ? known : m_failure;
}

}  // namespace kernelpad
