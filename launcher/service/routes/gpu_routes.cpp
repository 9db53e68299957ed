#include "launcher/service/routes/routes.hpp"

namespace kernelpad::service {
namespace {

Async<http::Reply> list_gpus(const Parts& parts, Call& /*call*/) {
    const auto describe = [](const Gpu& gpu) {
        return json::object{{"name", gpu.name}, {"runtime", name_of(gpu.runtime)}, {"arch", json_or_null(gpu.arch)}};
    };
    co_return json_reply(json::object{{"gpus", json_array(parts.options.settings.gpus, describe)}});
}

Async<http::Reply> list_queues(const Parts& parts, Call& /*call*/) {
    json::array queues;
    for (const Gpu& gpu : parts.options.settings.gpus) {
        queues.emplace_back(co_await parts.queues.status_of(gpu));
    }
    co_return json_reply(json::object{{"queues", std::move(queues)}});
}

Async<http::Reply> get_queue(const Parts& parts, Call& call) {
    const Gpu* gpu = nullptr;
    try {
        gpu = &find_gpu(parts.options.settings.gpus, call.path["gpu"]);
    } catch (const Error& error) {
        throw http::Refusal(404, error.what(), error.hint());
    }
    co_return json_reply(co_await parts.queues.status_of(*gpu));
}

}  // namespace

void add_gpu_routes(Router& router, const Parts& parts) {
    router.add("GET", "/v1/gpus", std::bind_front(list_gpus, parts));
    router.add("GET", "/v1/queues", std::bind_front(list_queues, parts));
    router.add("GET", "/v1/queues/{gpu}", std::bind_front(get_queue, parts));
}

}  // namespace kernelpad::service
