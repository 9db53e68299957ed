#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/job/config.hpp"

namespace kernelpad {

inline constexpr const char* k_github_backend = "github";
inline constexpr const char* k_local_backend = "local";

// A GPU as users name it with --gpu, and where its jobs run.
struct Gpu {
    std::string name;
    Runtime runtime = Runtime::cpu;
    // The compiler targets this architecture. Without it the runner builds for the device it finds.
    std::optional<std::string> arch;
    // This names a file under .github/workflows.
    std::string workflow;
    // This label is sent as the workflow's `runner` input. Without it the workflow picks the machine.
    std::optional<std::string> runner;
    // Its jobs go to this backend, unless they are run with --local.
    std::string backend = k_github_backend;

    // Ignores case.
    [[nodiscard]] bool is_named(std::string_view other) const;
};

// Returns the GPUs that kernelbot runs on GitHub, and CPU.
[[nodiscard]] std::vector<Gpu> builtin_gpus();

// Lists the names as "NVIDIA, MI300, CPU".
[[nodiscard]] std::string gpu_names(const std::vector<Gpu>& gpus);

[[nodiscard]] std::optional<Gpu> known_gpu(const std::vector<Gpu>& gpus, std::string_view name);
// Works like known_gpu(), but throws bad input that lists the names.
[[nodiscard]] Gpu find_gpu(const std::vector<Gpu>& gpus, std::string_view name);

}  // namespace kernelpad
