#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "common/base/environment.hpp"
#include "common/base/files.hpp"
#include "common/job/languages.hpp"
#include "runner/system/sandbox_policy.hpp"

namespace kernelpad {

// What the operator of a machine decides. See docs/runner.md.
struct RunnerSettings {
    // The strongest that works, if absent.
    std::optional<Isolation> isolation;
    std::vector<std::string> extra_variables;
    std::vector<fs::path> extra_paths;
    std::vector<fs::path> private_folders;
    // Whether a job that needs loopback may have the machine's network where it can have none of its own.
    bool shares_network = false;
    SandboxLimits limits;
    // A delegated group of version 2 to make the sandboxes' groups in, or none.
    fs::path control_group;
    // 0 turns the cache off.
    std::uint64_t cache_bytes = 0;
    std::chrono::seconds build_timeout{};
    bool starts_warm = true;
    // What the machine is there for. A job is then never run without it, nor ranked while others keep it busy.
    Runtime device = Runtime::cpu;
    std::chrono::seconds busy_timeout{};
};

// From the KERNELPAD_* variables. Throws bad input that names the variable.
[[nodiscard]] RunnerSettings read_runner_settings(const Environment& environment);

}  // namespace kernelpad
