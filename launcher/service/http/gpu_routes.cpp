#include "launcher/service/http/routes.hpp"

namespace kernelpad::service {
namespace {

Async<http::Reply> list_gpus(const RouteContext& context, Call& /*call*/) {
    const auto describe = [](const Gpu& gpu) {
        return json::object{{"name", gpu.name}, {"runtime", name_of(gpu.runtime)}, {"arch", json_or_null(gpu.arch)}};
    };
    co_return json_reply(json::object{{"gpus", json_array(context.options.settings.gpus, describe)}});
}

// The keys are those of kernelbot's RunnerQueueStatus. Only this service's jobs are counted, which costs no request.
json::object queue_view(std::string_view runner, std::string_view gpu, const JobCounts& counts,
                        std::optional<std::size_t> idle, const std::optional<Declined>& refusal) {
    const auto [accepted, queued, running] = counts;
    json::object status;
    status["runner"] = runner;
    status["gpu"] = gpu;
    status["queued_jobs"] = accepted + queued;
    status["running_jobs"] = running;
    status["available_runners"] = json_or_null(idle);
    status["status"] = refusal ? "unavailable" : "available";
    status["error"] = refusal ? json::value(refusal->what()) : json::value();
    return status;
}

Async<json::object> queue_status(const RouteContext& context, const Gpu& gpu) {
    const auto& [backend, refusal] = context.backends.at(gpu.backend);
    std::optional<std::size_t> idle;
    if (!refusal) {
        const std::optional<RunnerCounts> runners = co_await backend->count_runners(gpu);
        idle = runners ? std::optional(runners->idle) : std::nullopt;
    }
    co_return queue_view("GitHub", gpu.name, context.jobs.count_unfinished()[gpu.name], idle, refusal);
}

json::value local_queue_status(const RouteContext& context) {
    const std::size_t slots = context.options.backends.local_jobs;
    if (slots == 0) {
        return nullptr;
    }
    const JobCounts counts = context.jobs.count_unfinished()[""];
    return queue_view("Local", "", counts, slots - std::min(slots, counts.back()), std::nullopt);
}

Async<http::Reply> list_queues(const RouteContext& context, Call& /*call*/) {
    const std::vector<std::string> troubles = co_await context.check_health();
    const json::value scope = troubles.empty() ? json::value() : json::value(context.scope_of(troubles));
    json::array queues;
    for (const Gpu& gpu : context.options.settings.gpus) {
        queues.emplace_back(co_await queue_status(context, gpu));
    }
    co_return json_reply(json::object{{"queues", std::move(queues)},
                                      {"local", local_queue_status(context)},
                                      {"troubles", json_array(troubles)},
                                      {"trouble_scope", scope}});
}

Async<http::Reply> get_queue(const RouteContext& context, Call& call) {
    Gpu gpu;
    try {
        gpu = find_gpu(context.options.settings.gpus, call.path["gpu"]);
    } catch (const Error& error) {
        throw http::Refusal(404, error.what(), error.hint());
    }
    co_return json_reply(co_await queue_status(context, gpu));
}

}  // namespace

void add_gpu_routes(Router& router, const RouteContext& context) {
    router.add("GET", "/v1/gpus", std::bind_front(list_gpus, context), Role::submit);
    router.add("GET", "/v1/queues", std::bind_front(list_queues, context), Role::submit);
    router.add("GET", "/v1/queues/{gpu}", std::bind_front(get_queue, context), Role::submit);
}

}  // namespace kernelpad::service
