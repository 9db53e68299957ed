#include "launcher/settings/gpu.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "common/text/text.hpp"

namespace kernelpad {

std::vector<Gpu> builtin_gpus() {
    return {
        {"NVIDIA", Runtime::cuda, std::nullopt, "nvidia_workflow.yml", std::nullopt},
        {"B200_Nebius", Runtime::cuda, "100a", "helion_workflow.yml", std::nullopt},
        {"MI300", Runtime::rocm, std::nullopt, "amd_workflow.yml", "amdgpu-mi300-x86-64"},
        {"MI250", Runtime::rocm, std::nullopt, "amd_workflow.yml", "amdgpu-mi250-x86-64"},
        {"MI300x8", Runtime::rocm, std::nullopt, "amd_workflow.yml", "amdgpu-mi300-8-x86-64"},
        {"MI355X", Runtime::rocm, std::nullopt, "amd_workflow.yml", "arc-runner-set"},
        {"CPU", Runtime::cpu, std::nullopt, "cpu_workflow.yml", std::nullopt},
    };
}

bool Gpu::is_named(std::string_view other) const {
    return to_lower(name) == to_lower(other);
}

std::string gpu_names(const std::vector<Gpu>& gpus) {
    std::string names;
    for (const Gpu& gpu : gpus) {
        names += (names.empty() ? "" : ", ") + gpu.name;
    }
    return names;
}

std::optional<Gpu> known_gpu(const std::vector<Gpu>& gpus, std::string_view name) {
    const auto found = std::ranges::find_if(gpus, [&](const Gpu& gpu) { return gpu.is_named(name); });
    return found != gpus.end() ? std::optional(*found) : std::nullopt;
}

Gpu find_gpu(const std::vector<Gpu>& gpus, std::string_view name) {
    const std::optional<Gpu> found = known_gpu(gpus, name);
    if (!found) {
        throw bad_input(fmt::format("unknown GPU '{}'", name),
                        fmt::format("use --gpu with one of {}, or describe the GPU in kernelpad.yml", gpu_names(gpus)));
    }
    return *found;
}

}  // namespace kernelpad
