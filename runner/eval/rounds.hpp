#pragma once

#include <functional>
#include <memory>

#include "runner/sandbox/stage_runner.hpp"

namespace kernelpad {

// The job of one variant. It has a folder and a sandbox of its own, and stays built after its stages.
class VariantJob {
public:
    virtual ~VariantJob() = default;

    // Builds the job and runs its stages. Call it once, and call the other functions only if the job passed.
    [[nodiscard]] virtual Result run() = 0;
    [[nodiscard]] virtual EvalResult run_more(const Stage& stage, const Instrumentation& instrumentation) = 0;
    // Ends the process that the job keeps for a quick start.
    virtual void save_memory() = 0;
};

// Makes the job of one variant. The config must outlive the job.
using MakeVariantJob = std::function<std::unique_ptr<VariantJob>(const Config&)>;

// Builds and tests each variant, and times those that pass in interleaved rounds.
[[nodiscard]] Result evaluate_variants(const Config& job, const MakeVariantJob& make_job);

}  // namespace kernelpad
