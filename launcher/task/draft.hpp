#pragma once

#include <functional>
#include <span>

#include "launcher/settings/gpu.hpp"

namespace kernelpad {

// What someone asks for, in their words: the arguments of `run` and `pack`.
struct JobRequest {
    std::optional<std::string> task;
    std::optional<std::string> submission;
    std::optional<std::string> config_file;
    std::optional<std::string> mode;
    std::optional<std::string> gpu;
    std::optional<std::string> arch;
    std::optional<std::int64_t> seed;
    std::optional<std::string> label;
    std::optional<std::string> commit;
    // NAME or NAME=VALUE
    std::vector<std::string> defines;
    std::optional<std::string> emit;
    bool sanitize = false;
    std::vector<std::int64_t> benchmarks;
    bool profile = false;
    std::optional<std::string> profiler;
    std::optional<std::string> trace_id;
    std::optional<std::string> trace_metadata;
    bool profile_source = false;
    bool local = false;
};

// A job that is ready to go.
struct Draft {
    Config config;
    // Absent if nothing names a GPU and the language implies none: fine for `pack` and a local run.
    std::optional<Gpu> gpu;
    // Empty if the job has nowhere to go.
    std::string backend;
};

using OnWarnings = std::function<void(std::span<const std::string>)>;

// Reads the task and the submission, or the config file, and picks the GPU. Throws bad input.
[[nodiscard]] Draft draft_job(const JobRequest& request, const std::vector<Gpu>& gpus, const OnWarnings& warn);

// Of NAME or NAME=VALUE. Throws bad input.
[[nodiscard]] Define parse_define(std::string_view text);
// In place of one of that name, if there is one.
void set_define(Config& config, const Define& define);

// draft_job()'s last step, and all there is to do for a config that was sent whole. The config gets the GPU's runtime,
// and its arch unless it has one. Then it is validated, since not every task suits every GPU.
[[nodiscard]] Draft draft_job(Config config, const std::optional<Gpu>& gpu, bool local);

[[nodiscard]] std::string backend_for(const std::optional<Gpu>& gpu, bool local);

}  // namespace kernelpad
