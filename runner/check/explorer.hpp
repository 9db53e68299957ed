#pragma once

#include <chrono>
#include <functional>
#include <memory>

#include "runner/audit/backend.hpp"

namespace kernelpad {

// What exploring needs of a job whose tests have passed.
struct ExploredJob {
    const Build& build;
    // How long the job has taken so far.
    std::chrono::duration<double> time;
    // Tells whether the harness calls a kernel in another way than the referee would.
    std::function<bool()> has_other_convention;
};

// Checks a submission on further inputs. The audit's referee makes and checks them, in a process of its own.
class Explorer {
public:
    // Call this before the build, so that the referee does its imports meanwhile.
    Explorer(const BuildContext& context, const Toolchain& toolchain);

    // Adds what it finds to `result`, and fails `tests` if one of the task's own cases fails. Call it only once.
    void explore(const ExploredJob& job, EvalResult& tests, Result& result);

private:
    [[nodiscard]] Exploration search(const ExploredJob& job) const;

    const BuildContext& m_context;
    std::unique_ptr<AuditBackend> m_backend;
};

}  // namespace kernelpad
