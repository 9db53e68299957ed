#pragma once

#include <functional>
#include <memory>

#include "runner/sandbox/stage_runner.hpp"

namespace kernelpad {

// A plain job with a folder and a sandbox of its own, which stays built after its stages.
class Contender {
public:
    virtual ~Contender() = default;

    // Call once. The others are for a job that passed.
    [[nodiscard]] virtual Result run() = 0;
    [[nodiscard]] virtual EvalResult run_more(const Stage& stage, const Instrumentation& instrumentation) = 0;
    // Ends the process that it keeps for a quick start.
    virtual void save_memory() = 0;
};

// The config outlives the contender.
using EnterContender = std::function<std::unique_ptr<Contender>(const Config&)>;

// Builds and tests each variant, and times those that pass in interleaved rounds.
[[nodiscard]] Result evaluate_variants(const Config& job, const EnterContender& enter);

}  // namespace kernelpad
