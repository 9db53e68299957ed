#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/job/config.hpp"
#include "launcher/cli/flags.hpp"
#include "launcher/settings.hpp"

namespace kernelpad {

// The arguments that shape a config, shared by `run` and `pack`.
struct JobFlags {
    std::optional<std::string> task;
    std::optional<std::string> submission;
    std::optional<std::string> config_file;
    std::optional<std::string> mode;
    std::optional<std::string> gpu;
    std::optional<std::string> arch;
    std::optional<std::int64_t> seed;
    std::vector<std::int64_t> benchmarks;
    bool profile = false;
    std::optional<std::string> profiler;
    std::optional<std::string> trace_id;
    std::optional<std::string> trace_metadata;
    bool local = false;
};

void add_job_flags(Flags& flags, JobFlags& target);

struct PreparedJob {
    Config config;
    // Absent if nothing names a GPU and the language implies none: fine for `pack` and a local run.
    std::optional<Gpu> gpu;
};

// Reads the task and the submission, or the config file, and warns of what these and the settings say in vain.
// Throws bad input.
[[nodiscard]] PreparedJob prepare_job(const JobFlags& flags, const Settings& settings, Console& console);

// Throws bad input that asks for --gpu if the job has none.
[[nodiscard]] const Gpu& required_gpu(const PreparedJob& job, const Settings& settings);

}  // namespace kernelpad
