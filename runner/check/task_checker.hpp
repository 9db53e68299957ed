#pragma once

#include <memory>

#include "runner/audit/backend.hpp"

namespace kernelpad {

// Finds out whether a task works and whether its checker refuses wrong outputs. The job's submission is a right one.
class TaskChecker {
public:
    // Call this before the build, so that the imports are done meanwhile.
    TaskChecker(const BuildContext& context, const Toolchain& toolchain);

    // Call this after the job's stages. It leaves `result` as it is if the machine kept those from running.
    void check(const Build& build, Result& result);

private:
    [[nodiscard]] TaskCheck try_checker(const Build& build);
    [[nodiscard]] AuditProgram trial_program(const Build& build, std::span<const Case> cases);

    const BuildContext& m_context;
    // Only a Python task has one. A native task's trials run in its harness, where the submission gives the answer.
    std::unique_ptr<AuditBackend> m_backend;
};

}  // namespace kernelpad
