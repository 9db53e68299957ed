#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/job/config.hpp"

namespace kernelpad {

inline constexpr const char* k_github_backend = "github";
inline constexpr const char* k_local_backend = "local";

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
    // Where its jobs go, unless they ask for this machine.
    std::string backend = k_github_backend;

    // Ignores case.
    [[nodiscard]] bool is_named(std::string_view other) const;
};

// kernelbot's GitHub names, and CPU.
[[nodiscard]] std::vector<Gpu> builtin_gpus();

// "NVIDIA, MI300, CPU"
[[nodiscard]] std::string gpu_names(const std::vector<Gpu>& gpus);

[[nodiscard]] std::optional<Gpu> known_gpu(const std::vector<Gpu>& gpus, std::string_view name);
// The same. Throws bad input that lists the names.
[[nodiscard]] Gpu find_gpu(const std::vector<Gpu>& gpus, std::string_view name);

}  // namespace kernelpad
