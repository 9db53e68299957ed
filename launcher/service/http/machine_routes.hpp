#pragma once

#include "launcher/service/http/routes.hpp"

namespace kernelpad::service {

// The keys are the names of those GPUs whose runners their backend lists.
Async<std::map<std::string, RunnerCounts>> count_runners_by_gpu(const RouteContext& context);

// /v1/machines
void add_machine_routes(Router& router, const RouteContext& context);

}  // namespace kernelpad::service
