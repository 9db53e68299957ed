#pragma once

#include "runner/eval/result_parser.hpp"
#include "runner/sandbox/stage_runner.hpp"
#include "runner/toolchain/build.hpp"

namespace kernelpad {

class SandboxedStages final : public StageRunner {
public:
    SandboxedStages(const BuildContext& context, const Build& build)
        : m_context(context), m_build(build), m_starter(*build.starter) {}

    [[nodiscard]] StageOutcome run(const Stage& stage, const Instrumentation& instrumentation) override;

    [[nodiscard]] bool was_warm() const { return m_was_warm; }

private:
    // Fills the parser with the lines of the start that counts.
    [[nodiscard]] Started start(ConfinedCommand command, Starter::Wish wish, ResultParser& parser);
    [[nodiscard]] ConfinedCommand command_for(const Stage& stage, const Instrumentation& instrumentation) const;

    const BuildContext& m_context;
    const Build& m_build;
    Starter& m_starter;
    bool m_was_warm = false;
};

}  // namespace kernelpad
