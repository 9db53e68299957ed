#include "launcher/service/http/service.hpp"

#include <fmt/core.h>

#include "common/http/url.hpp"
#include "launcher/backends/backends.hpp"
#include "launcher/service/discord/announcer.hpp"
#include "launcher/service/http/machine_routes.hpp"
#include "launcher/service/http/pages.hpp"
#include "launcher/service/http/resources.hpp"
#include "launcher/service/http/routes.hpp"
#include "launcher/service/log.hpp"

namespace kernelpad::service {
namespace {

// Together these two stay under the 30 s that Kubernetes gives a pod to stop.
constexpr std::chrono::seconds k_job_drain_time{20};
constexpr std::chrono::seconds k_reply_drain_time{5};
constexpr std::chrono::seconds k_longest_expiry_interval{60};

http::Url own_address(const Options& options, std::uint16_t port) {
    return {.host = options.host, .port = port};
}

std::string api_token_for(const Options& options, const DataFolder& data) {
    if (options.api_token) {
        return *options.api_token;
    }
    std::string token = data.generated_token();
    log(fmt::format("no API token is set, so this one was generated: KERNELPAD_API_TOKEN={}", token));
    return token;
}

Backends backends_for(const Executor& executor, const Options& options) {
    Backends backends =
        open_backends({executor, options.settings, log, DataFolder::runs_in(options.data), options.backends});
    if (std::ranges::all_of(backends, [](const auto& entry) { return entry.second.refusal.has_value(); })) {
        throw bad_input(
            "no repository is set",
            "pass --repo OWNER/NAME or set GITHUB_REPO; with --allow-local it takes local jobs without one");
    }
    if (!options.settings.repo) {
        log("no repository is set, so only local jobs are taken");
    }
    return backends;
}

// Owns all parts of the service, starts them and stops them.
class Service {
public:
    Service(const Executor& executor, Options options, ClientDescriptors descriptors)
        : m_options(std::move(options)),
          m_page_stream_permits((descriptors.connections + 1) / 2),
          m_file_permits(descriptors.files),
          m_backends(backends_for(executor, m_options)),
          m_data(m_options.data),
          m_store(std::make_unique<Store>(m_data.database())),
          m_tokens(*m_store, api_token_for(m_options, m_data)),
          m_router(m_tokens),
          m_server(executor, m_options.host, m_options.port, std::bind_front(&Router::handle, &m_router),
                   {.connections = descriptors.connections, .refuse = problem_reply}),
          m_links{.public_url = m_options.public_url.value_or(address()),
                  .perfetto_ui = m_options.settings.perfetto_ui},
          m_shares(*m_store, m_data, m_options),
          m_profiles(m_shares, m_links),
          m_runner(*m_store, m_backends, m_profiles, m_options),
          m_jobs(executor, *m_store, m_data, m_runner, m_options, std::bind_front(&Service::announce, this)),
          m_context{
              m_options,     m_links, m_data, *m_store, m_jobs, m_shares, m_backends, m_tokens, m_page_stream_permits,
              m_file_permits} {
        if (const std::optional<std::string>& webhook = m_options.settings.discord_webhook) {
            m_announcer.emplace(executor, *m_store, *webhook, m_links.public_url, network_options(m_options.settings));
        }
        add_artifact_routes(m_router, m_context);
        add_job_routes(m_router, m_context);
        add_token_routes(m_router, m_context);
        add_gpu_routes(m_router, m_context);
        add_machine_routes(m_router, m_context);
        add_share_routes(m_router, m_context);
        add_webhook_route(m_router, m_context);
        add_operator_routes(m_router, m_context, m_server);
        add_page_routes(m_router);
    }

    [[nodiscard]] std::string address() const { return own_address(m_options, m_server.port()).origin(); }

    Async<> run(StopSignal& stop) {
        const Executor executor = co_await asio::this_coro::executor;
        log(fmt::format("listening on {}; links begin with {}", address(), m_links.public_url));
        co_await m_tokens.load();
        co_await m_shares.load();
        if (m_announcer) {
            co_await m_announcer->resume();
        }
        co_await m_jobs.resume();
        spawn(executor, remove_expired_periodically());

        spawn(executor, drain_jobs_on(stop));
        co_await run_until(m_server.serve(), k_never, &m_jobs_drained);
        m_jobs.close();
        const SteadyTime deadline = steady_now() + k_reply_drain_time;
        spawn(executor, end_at(deadline));
        spawn(executor, drain_replies());
        co_await m_ended.wait();
    }

    // Closes the database, which leaves it as one file. The event loop must not run again.
    void close() { m_store.reset(); }

private:
    void announce(const JobRecord& job) {
        if (m_announcer) {
            m_announcer->on_change(job);
        }
    }

    // Clients are still served during the drain, so that they see the end of a local job.
    Async<> drain_jobs_on(StopSignal& stop) {
        co_await stop.wait();
        log("stopping; runs on GitHub go on, and the next start takes them up");
        co_await run_until(m_jobs.drain(), steady_now() + k_job_drain_time);
        m_jobs_drained.request();
    }

    Async<> drain_replies() {
        co_await m_server.drain();
        if (m_announcer) {
            co_await m_announcer->drain();
        }
        m_ended.request();
    }

    // The drain cannot be bounded with run_until(), which would wait for work that cannot be cancelled.
    Async<> end_at(SteadyTime deadline) {
        co_await sleep_until(deadline);
        m_ended.request();
    }

    Async<> remove_expired_periodically() {
        while (true) {
            try {
                co_await m_shares.remove_expired();
                for (const auto& entry : m_backends) {
                    if (Backend* backend = entry.second.backend.get()) {
                        co_await backend->remove_runs_before(wall_now() - m_options.keep);
                    }
                }
                for (std::size_t removed = 1; removed > 0;) {
                    removed = co_await m_store->remove_expired_jobs(wall_now());
                }
                co_await m_jobs.machines().remove_expired();
            } catch (const std::runtime_error& error) {
                log(fmt::format("cannot remove what has expired: {}", error.what()));
            }
            co_await sleep_for(std::min(k_longest_expiry_interval, m_options.keep));
        }
    }

    const Options m_options;
    Semaphore m_page_stream_permits;
    Semaphore m_file_permits;
    Backends m_backends;
    DataFolder m_data;
    std::unique_ptr<Store> m_store;
    Tokens m_tokens;
    Router m_router;
    http::Server m_server;
    Links m_links;
    Shares m_shares;
    ProfileKeeper m_profiles;
    JobRunner m_runner;
    Jobs m_jobs;
    RouteContext m_context;
    std::optional<Announcer> m_announcer;
    StopSignal m_jobs_drained;
    StopSignal m_ended;
};

}  // namespace

void serve(Options options, const std::function<void(const std::string&)>& on_listening) {
    if (!options.api_token && !own_address(options, options.port).is_loopback()) {
        throw bad_input(fmt::format("there is no API token, and {} is not a loopback address", options.host),
                        "set KERNELPAD_API_TOKEN, for one to the output of `openssl rand -hex 24`");
    }
    const ClientDescriptors descriptors = divide_descriptors(options);
    keep_heap_small();

    EventLoop loop;
    Service service(loop.executor(), std::move(options), descriptors);
    StopSignal stop;
    loop.on_interrupt([&stop] {
        if (stop.is_requested()) {
            log("stopped without draining");
            std::_Exit(0);
        }
        stop.request();
    });
    on_listening(service.address());
    try {
        loop.run(service.run(stop));
    } catch (const std::exception& error) {
        log(fmt::format("the service failed: {}", error.what()));
        std::_Exit(3);
    }
    service.close();
    log("stopped");
    std::_Exit(0);
}

}  // namespace kernelpad::service
