#include "runner/eval/missing_devices.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "common/job/stages.hpp"

namespace kernelpad {
namespace {

std::uint64_t devices_needed(const Config& config) {
    std::uint64_t needed = 1;
    for (const Stage& stage : config.multi_gpu ? plan_stages(config) : std::vector<Stage>()) {
        for (const Case& parameters : stage.cases) {
            const json::value* size = parameters.if_contains("world_size");
            if (size != nullptr && size->is_int64() && size->get_int64() > 0) {
                needed = std::max<std::uint64_t>(needed, size->get_int64());
            }
        }
    }
    return needed;
}

}  // namespace

std::string lack_of_devices(const Config& config, const Gpus& gpus, Runtime runtime) {
    if (runtime == Runtime::cpu) {
        return {};
    }
    if (gpus.runtime != runtime) {
        return fmt::format("this machine has no {} device", name_of(runtime));
    }
    const std::uint64_t needed = devices_needed(config);
    return gpus.devices.size() >= needed ? ""
                                         : fmt::format("the task needs {} {} devices and this machine has {}", needed,
                                                       name_of(runtime), gpus.devices.size());
}

}  // namespace kernelpad
