#pragma once

#include "runner/sandbox/stage_runner.hpp"
#include "runner/toolchain/build.hpp"

namespace kernelpad {

// Runs the stages of one build, each in a fresh box, and judges them.
class SandboxedStages final : public StageRunner {
public:
    SandboxedStages(const BuildContext& context, const Build& build)
        : m_context(context), m_build(build), m_starter(*build.starter) {}

    [[nodiscard]] StageOutcome run(const Stage& stage, const Instrumentation& instrumentation) override;

    // Whether the last stage and all its workers started warm.
    [[nodiscard]] bool was_warm() const { return m_was_warm; }

private:
    [[nodiscard]] ConfinedCommand command_for(const Stage& stage, const Instrumentation& instrumentation) const;

    const BuildContext& m_context;
    const Build& m_build;
    ProgramStarter& m_starter;
    bool m_was_warm = false;
};

}  // namespace kernelpad
