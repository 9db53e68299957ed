#pragma once

#include <functional>
#include <span>

#include "launcher/settings/gpu.hpp"

namespace kernelpad {

// The arguments of `run` and `pack`, as the user typed them.
struct JobRequest {
    std::optional<std::string> task;
    std::optional<std::string> submission;
    // This text is submitted in place of a file.
    std::optional<std::string> submission_text;
    std::optional<std::string> config_file;
    // Each is NAME=VALUE, for a KernelBench problem.
    std::vector<std::string> sizes;
    std::optional<std::string> mode;
    std::optional<std::string> gpu;
    std::optional<std::string> arch;
    std::optional<std::int64_t> seed;
    std::optional<std::string> label;
    std::optional<std::string> commit;
    // Asking git for the submission's commit takes several processes, which is slow for thousands of jobs.
    bool wants_commit = true;
    // Each is NAME or NAME=VALUE.
    std::vector<std::string> defines;
    std::optional<std::string> emit;
    bool sanitize = false;
    bool tests_first = false;
    // This is "reference", or a file.
    std::optional<std::string> baseline;
    std::optional<std::int64_t> explore;
    std::vector<std::int64_t> benchmarks;
    bool profile = false;
    std::optional<std::string> profiler;
    std::optional<std::string> trace_id;
    std::optional<std::string> trace_metadata;
    bool profile_source = false;
    bool local = false;
};

// A job that has been validated and can be sent.
struct PreparedJob {
    Config config;
    // The GPU is absent if nothing names one and the language implies none. `pack` and local runs need none.
    std::optional<Gpu> gpu;
    // This is empty if the job has no GPU and is not local.
    std::string backend;
    // The task or the config file had these defines before any -D was applied.
    std::vector<Define> task_defines;
};

using OnWarnings = std::function<void(std::span<const std::string>)>;

// Reads the task and the submission, or the config file, and picks the GPU. Throws bad input.
[[nodiscard]] PreparedJob prepare_job(const JobRequest& request, const std::vector<Gpu>& gpus, const OnWarnings& warn);

// Parses NAME or NAME=VALUE. Throws bad input.
[[nodiscard]] Define parse_define(std::string_view text);
// Adds the define, replacing any of the same name.
void set_define(Config& config, const Define& define);

// Completes a config for its GPU: it gets the GPU's runtime, and the GPU's arch unless it has its own. Then it is
// validated, since not every task suits every GPU. The service calls this for the configs that it is sent.
[[nodiscard]] PreparedJob prepare_job(Config config, const std::optional<Gpu>& gpu, bool local);

// Throws bad input if the job has nowhere to go.
void require_backend(const PreparedJob& job, const std::vector<Gpu>& gpus);

[[nodiscard]] std::string backend_for(const std::optional<Gpu>& gpu, bool local);

}  // namespace kernelpad
