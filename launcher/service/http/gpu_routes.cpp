#include "launcher/service/http/routes.hpp"

namespace kernelpad::service {
namespace {

Async<http::Reply> list_gpus(const Parts& parts, Call& /*call*/) {
    const auto describe = [](const Gpu& gpu) {
        return json::object{{"name", gpu.name}, {"runtime", name_of(gpu.runtime)}, {"arch", json_or_null(gpu.arch)}};
    };
    co_return json_reply(json::object{{"gpus", json_array(parts.options.settings.gpus, describe)}});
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

Async<json::object> queue_status(const Parts& parts, const Gpu& gpu) {
    const auto& [backend, refusal] = parts.backends.at(gpu.backend);
    std::optional<std::size_t> idle;
    if (!refusal) {
        idle = co_await backend->count_idle_runners(gpu);
    }
    co_return queue_view("GitHub", gpu.name, parts.jobs.count_unfinished()[gpu.name], idle, refusal);
}

json::value local_queue_status(const Parts& parts) {
    const std::size_t slots = parts.options.backends.local_jobs;
    if (slots == 0) {
        return nullptr;
    }
    const JobCounts counts = parts.jobs.count_unfinished()[""];
    return queue_view("Local", "", counts, slots - std::min(slots, counts.back()), std::nullopt);
}

Async<http::Reply> list_queues(const Parts& parts, Call& /*call*/) {
    const std::vector<std::string> troubles = co_await parts.check_health();
    json::array queues;
    for (const Gpu& gpu : parts.options.settings.gpus) {
        queues.emplace_back(co_await queue_status(parts, gpu));
    }
    co_return json_reply(json::object{
        {"queues", std::move(queues)}, {"local", local_queue_status(parts)}, {"troubles", json_array(troubles)}});
}

Async<http::Reply> get_queue(const Parts& parts, Call& call) {
    Gpu gpu;
    try {
        gpu = find_gpu(parts.options.settings.gpus, call.path["gpu"]);
    } catch (const Error& error) {
        throw http::Refusal(404, error.what(), error.hint());
    }
    co_return json_reply(co_await queue_status(parts, gpu));
}

}  // namespace

void add_gpu_routes(Router& router, const Parts& parts) {
    router.add("GET", "/v1/gpus", std::bind_front(list_gpus, parts), Role::submit);
    router.add("GET", "/v1/queues", std::bind_front(list_queues, parts), Role::submit);
    router.add("GET", "/v1/queues/{gpu}", std::bind_front(get_queue, parts), Role::submit);
}

}  // namespace kernelpad::service
