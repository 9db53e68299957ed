#pragma once

#include "runner/sandbox/stage_runner.hpp"
#include "runner/toolchain/build.hpp"

namespace kernelpad {

class SandboxedStages final : public StageRunner {
public:
    SandboxedStages(const BuildContext& context, const Build& build) : m_context(context), m_build(build) {}

    [[nodiscard]] StageOutcome run(const Stage& stage, const Instrumentation& instrumentation) override;

private:
    [[nodiscard]] ConfinedCommand command_for(const Stage& stage, const Instrumentation& instrumentation) const;

    const BuildContext& m_context;
    const Build& m_build;
};

}  // namespace kernelpad
