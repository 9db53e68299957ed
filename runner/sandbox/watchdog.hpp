#pragma once

#include <chrono>
#include <optional>
#include <vector>

#include "common/base/files.hpp"
#include "runner/sandbox/processes.hpp"
#include "runner/sandbox/spec.hpp"

namespace kernelpad {

inline constexpr std::chrono::milliseconds k_watchdog_interval{100};
inline constexpr std::uint64_t k_max_sandbox_files = 100'000;
inline constexpr int k_max_sandbox_depth = 64;

// Returns the size of all that is in a folder, counted as for the disk limit.
[[nodiscard]] std::uint64_t bytes_in_folder(const fs::path& folder);

// Measures the descendants of this process against the limits. Without a control group it must sample
// memory, since a limit on address space breaks CUDA and HIP.
class Watchdog {
public:
    explicit Watchdog(const SandboxSpec& spec) : m_spec(spec) {}

    // Call this once in each interval. It walks the folders less often if they are large, but at least every 2 s.
    [[nodiscard]] std::optional<OverLimit> check();
    [[nodiscard]] std::optional<OverLimit> check_disk(const std::vector<ProcessInfo>& processes) const;

    // Returns the limit that the control group has enforced, if any.
    [[nodiscard]] std::optional<OverLimit> check_control_group() const;

    [[nodiscard]] std::uint64_t peak_memory_bytes() const { return m_peak_memory; }

private:
    [[nodiscard]] std::optional<OverLimit> check_memory(const std::vector<ProcessInfo>& processes);

    const SandboxSpec& m_spec;
    std::uint64_t m_peak_memory = 0;
    std::chrono::steady_clock::time_point m_next_disk_check;
};

}  // namespace kernelpad
