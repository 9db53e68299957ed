#pragma once

#include <optional>
#include <string>

#include "common/job/result.hpp"

namespace kernelpad::service {

enum class MachineStatus { unknown, ok, slow, fast };

// What one run has told of its machine. It holds nothing of the submission, and outlives its job.
struct MachineRun {
    std::string job_id;
    std::string machine;
    // This is the GPU that the job asked for, or "" for a local job.
    std::string gpu;
    // This is the GPU's own name.
    std::string device;
    std::string driver;
    WallTime at;
    // A run that was discarded has none.
    std::optional<Verdict> verdict;
    // Runs with the same key timed the same work with the same hardware and software. It is empty if there is no time.
    std::string baseline_key;
    // This is the geometric mean of the audited cases' reference_ns.
    double reference_ns = 0;
};

// A ranked run that gave no score, because its machine was clearly slower or faster than usual.
struct DiscardedRun {
    std::string machine;
    // This is the usual time over the machine's.
    double speed = 1;
    std::uint64_t run = 0;
    // A local run has none.
    std::string url;
    WallTime at;

    [[nodiscard]] MachineStatus status() const { return speed < 1 ? MachineStatus::slow : MachineStatus::fast; }
    // Gives "the machine gpu-03 was 5.0% slower than usual".
    [[nodiscard]] std::string reason() const;
};

// A job ends as `error` once this many of its runs have been discarded.
inline constexpr std::size_t k_most_measurements = 3;

}  // namespace kernelpad::service

template <>
struct kernelpad::EnumNames<kernelpad::service::MachineStatus> {
    static constexpr std::string_view noun = "status of a machine";
    static constexpr std::array names{"unknown", "ok", "slow", "fast"};
};
