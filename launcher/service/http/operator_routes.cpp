#include <fmt/format.h>

#include "common/base/embedded.hpp"
#include "launcher/service/http/machine_routes.hpp"

namespace kernelpad {

// web.cmake defines this function.
std::span<const EmbeddedFile> openapi_files();

}  // namespace kernelpad

namespace kernelpad::service {
namespace {

// Writes metrics in Prometheus's text format.
class Exposition {
public:
    void begin(std::string_view name, std::string_view help) {
        m_name = fmt::format("kernelpad_{}", name);
        m_text += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", m_name, help,
                              name.ends_with("_total") ? "counter" : "gauge");
    }

    template <typename Number>
    void add(Number value, std::initializer_list<std::pair<std::string_view, std::string_view>> labels = {}) {
        std::string list;
        for (const auto& [name, text] : labels) {
            list += fmt::format("{}{}=", list.empty() ? "{" : ",", name);
            append_json_string(list, text);
        }
        m_text += fmt::format("{}{}{} {}\n", m_name, list, list.empty() ? "" : "}", value);
    }

    void add_single(std::string_view name, std::string_view help, std::uint64_t value) {
        begin(name, help);
        add(value);
    }

    [[nodiscard]] const std::string& text() const { return m_text; }

private:
    std::string m_name;
    std::string m_text;
};

void add_job_metrics(const RouteContext& context, Exposition& metrics) {
    std::map<std::string, JobCounts> unfinished = context.jobs.count_unfinished();
    for (const Gpu& gpu : context.options.settings.gpus) {
        unfinished.try_emplace(gpu.name);
    }
    metrics.begin("jobs", "Unfinished jobs. Local ones have no GPU.");
    for (const auto& [gpu, counts] : unfinished) {
        for (std::size_t state = 0; state < counts.size(); ++state) {
            metrics.add(counts.at(state), {{"gpu", gpu}, {"state", name_of(static_cast<JobState>(state))}});
        }
    }
    std::map<Verdict, std::uint64_t> finished = context.jobs.count_finished();
    metrics.begin("jobs_finished_total", "Jobs that this process finished.");
    for (const std::string_view verdict : EnumNames<Verdict>::names) {
        metrics.add(finished[parse_enum<Verdict>(verdict)], {{"verdict", verdict}});
    }
    metrics.add_single("runs_discarded_total", "Ranked runs that this process discarded because their machine was off.",
                       context.jobs.count_discarded_runs());
}

void add_machine_metrics(const std::vector<MachineReport>& machines, Exposition& metrics) {
    metrics.begin("machine_status", "1 for the status that the machine has, and 0 for the others.");
    for (const MachineReport& machine : machines) {
        for (const std::string_view status : EnumNames<MachineStatus>::names) {
            metrics.add(status == name_of(machine.status) ? 1 : 0,
                        {{"machine", machine.name}, {"gpu", machine.history.gpu}, {"status", status}});
        }
    }
    const auto add_each = [&](std::string_view name, std::string_view help, const auto& value_of) {
        metrics.begin(name, help);
        for (const MachineReport& machine : machines) {
            if (const std::optional<double> value = value_of(machine)) {
                metrics.add(*value, {{"machine", machine.name}, {"gpu", machine.history.gpu}});
            }
        }
    };
    add_each("machine_speed", "The usual time over the machine's. Below 1 it is slower.",
             std::mem_fn(&MachineReport::speed));
    add_each("machine_recent_jobs", "Runs in the last week, up to 50.",
             [](const MachineReport& machine) { return machine.history.runs.size(); });
    add_each("machine_recent_errors", "Those that ended as error or no_device.",
             [](const MachineReport& machine) { return machine.history.count_errors(); });
    add_each("machine_recent_discarded", "Those that gave no score because the machine was off.",
             [](const MachineReport& machine) { return machine.history.count_discarded(); });
}

void add_runner_metrics(const std::map<std::string, RunnerCounts>& counts, Exposition& metrics) {
    metrics.begin("runners", "Self-hosted runners, if GitHub lists them.");
    for (const auto& [gpu, count] : counts) {
        metrics.add(count.idle, {{"gpu", gpu}, {"state", "idle"}});
        metrics.add(count.busy, {{"gpu", gpu}, {"state", "busy"}});
        metrics.add(count.offline, {{"gpu", gpu}, {"state", "offline"}});
    }
}

void add_github_metrics(const github::Usage& usage, Exposition& metrics) {
    metrics.begin("github_requests_total", "Answers of GitHub's API, by whether they count against its rate limit.");
    metrics.add(usage.counted, {{"counted", "true"}});
    metrics.add(usage.not_modified, {{"counted", "false"}});
    if (usage.remaining) {
        metrics.add_single("github_rate_limit_remaining", "Calls left this hour, by the last answer.",
                           *usage.remaining);
    }
}

Async<http::Reply> get_metrics(const RouteContext& context, const Router* router, const http::Server* server,
                               Call& /*call*/) {
    const std::map<std::string, RunnerCounts> runners = co_await count_runners_by_gpu(context);
    Exposition metrics;
    add_job_metrics(context, metrics);
    add_machine_metrics(context.jobs.machines().list(), metrics);
    add_runner_metrics(runners, metrics);
    if (const GitHubBackend* github = context.github()) {
        add_github_metrics(github->usage(), metrics);
    }
    metrics.begin("http_replies_total", "Replies of the service's routes.");
    for (const auto& [status, count] : router->replies()) {
        metrics.add(count, {{"status", std::to_string(status)}});
    }
    metrics.add_single("http_connections", "Open connections.", server->open_connections());
    metrics.add_single("shared_bytes", "Kept profiles and traces.", context.shares.bytes());
    metrics.add_single("shares_refused_total", "Those that the quota had no room for.", context.shares.refusals());
    metrics.add_single("disk_free_bytes", "On the data folder's disk.", context.data.free_bytes());

    http::Reply reply = http::text_reply(200, metrics.text());
    reply.response.headers.set("Content-Type", "text/plain; version=0.0.4; charset=utf-8");
    co_return reply;
}

Async<http::Reply> get_health(const RouteContext& context, Call& /*call*/) {
    if (context.jobs.is_draining()) {
        throw http::Refusal(503, "the service is stopping", "", std::chrono::seconds(2));
    }
    co_return json_reply(json::object{{"status", "ok"}});
}

Async<http::Reply> get_readiness(const RouteContext& context, Call& /*call*/) {
    const std::vector<std::string> troubles = co_await context.check_health();
    if (!troubles.empty()) {
        throw http::Refusal(503, fmt::to_string(fmt::join(troubles, "; ")), "", std::chrono::seconds(5));
    }
    co_return json_reply(json::object{{"status", "ok"}});
}

Async<http::Reply> get_openapi(Call& /*call*/) {
    co_return json_text_reply(std::string(openapi_files().front().bytes));
}

}  // namespace

void add_operator_routes(Router& router, const RouteContext& context, const http::Server& server) {
    router.add("GET", "/healthz", std::bind_front(get_health, context));
    router.add("GET", "/readyz", std::bind_front(get_readiness, context));
    router.add("GET", "/metrics", std::bind_front(get_metrics, context, &router, &server));
    router.add("GET", "/openapi.json", get_openapi);
}

}  // namespace kernelpad::service
