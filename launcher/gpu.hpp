#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/job/config.hpp"

namespace kernelpad {

// A name that users pick, and where it leads.
struct Gpu {
    std::string name;
    Runtime runtime = Runtime::cpu;
    // What the compiler targets. Without it the runner builds for the device it finds.
    std::optional<std::string> arch;
    // A file name under .github/workflows.
    std::string workflow;
    // Sent as the `runner` input. Without it the workflow picks the machine.
    std::optional<std::string> runner;

    // Ignores case.
    [[nodiscard]] bool is_named(std::string_view other) const;
};

// kernelbot's GitHub names, and CPU.
[[nodiscard]] std::vector<Gpu> builtin_gpus();

// Gives the config the GPU's runtime, and its arch unless the config has one. Then validates it, since not every
// task suits every GPU.
void aim_at(const Gpu& gpu, Config& config);

// "NVIDIA, MI300, CPU"
[[nodiscard]] std::string gpu_names(const std::vector<Gpu>& gpus);

// Throws bad input that lists the names.
[[nodiscard]] const Gpu& find_gpu(const std::vector<Gpu>& gpus, std::string_view name);

}  // namespace kernelpad
