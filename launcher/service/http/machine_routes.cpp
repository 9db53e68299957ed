#include "launcher/service/http/machine_routes.hpp"

#include "launcher/service/machines/machine_view.hpp"

namespace kernelpad::service {
namespace {

Async<http::Reply> list_machines(const RouteContext& context, Call& /*call*/) {
    const std::map<std::string, RunnerCounts> counts = co_await count_runners_by_gpu(context);
    json::array runners;
    for (const auto& [gpu, count] : counts) {
        runners.emplace_back(
            json::object{{"gpu", gpu}, {"idle", count.idle}, {"busy", count.busy}, {"offline", count.offline}});
    }
    co_return json_reply(json::object{{"machines", json_array(context.jobs.machines().list(), machine_view)},
                                      {"runners", std::move(runners)}});
}

// The name is not part of the path, since it may hold a slash, which some proxies decode.
Async<http::Reply> forget_machine(const RouteContext& context, Call& call) {
    std::optional<std::string> name = call.find_query("name");
    if (!name) {
        throw bad_input("the machine to forget is not named", "add ?name=NAME");
    }
    const bool was_known = co_await context.jobs.machines().forget(*std::move(name));
    if (!was_known) {
        throw http::Refusal(404, "there is no such machine");
    }
    co_return http::Reply{.response = {.status = 204}};
}

}  // namespace

Async<std::map<std::string, RunnerCounts>> count_runners_by_gpu(const RouteContext& context) {
    std::map<std::string, RunnerCounts> counts;
    for (const Gpu& gpu : context.options.settings.gpus) {
        const OpenBackend& open = context.backends.at(gpu.backend);
        if (!open.refusal) {
            const std::optional<RunnerCounts> count = co_await open.backend->count_runners(gpu);
            if (count) {
                counts.emplace(gpu.name, *count);
            }
        }
    }
    co_return counts;
}

void add_machine_routes(Router& router, const RouteContext& context) {
    router.add("GET", "/v1/machines", std::bind_front(list_machines, context));
    router.add("DELETE", "/v1/machines", std::bind_front(forget_machine, context));
}

}  // namespace kernelpad::service
