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

// The cores on which a job runs while it holds the device lease. With `half`, builds get the other half.
enum class LeaseCores { all, half };

template <>
struct EnumNames<LeaseCores> {
    static constexpr std::string_view noun = "share of the cores";
    static constexpr std::array names{"all", "half"};
};

// Holds what the operator of a machine decides. docs/runner.md explains each setting.
struct RunnerSettings {
    // If this is absent, the runner uses the strongest level that works.
    std::optional<Isolation> isolation;
    std::vector<std::string> extra_variables;
    std::vector<fs::path> extra_paths;
    std::vector<fs::path> private_folders;
    // If this is set, a job that needs loopback and cannot have its own gets the machine's network.
    bool shares_network = false;
    SandboxLimits limits;
    // If this names a delegated control group of version 2, the sandboxes' groups are made inside it.
    fs::path control_group;
    // A size of 0 turns the cache off.
    std::uint64_t cache_bytes = 0;
    std::chrono::seconds build_timeout{};
    bool starts_warm = true;
    // If this names a kind of GPU, no job runs without one, and none is ranked while other work keeps it busy.
    Runtime device = Runtime::cpu;
    std::chrono::seconds busy_timeout{};
    // If this is empty, the lease's lock files are in the state folder.
    fs::path lease_folder;
    // If this is absent, a job for one GPU gets half, and any other all.
    std::optional<LeaseCores> lease_cores;
    // A service sets this if it runs local jobs side by side. Those that name no GPU then count as jobs for one.
    bool has_neighbours = false;
};

// Reads the KERNELPAD_* variables. Throws bad input that names the variable.
[[nodiscard]] RunnerSettings read_runner_settings(const Environment& environment);

}  // namespace kernelpad
