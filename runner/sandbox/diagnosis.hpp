#pragma once

#include <string>
#include <vector>

#include "runner/sandbox/sandbox.hpp"

namespace kernelpad {

// One line of `kernelpad doctor`. The severity is "ok", "note", "warning" or "problem".
struct Diagnosis {
    std::string check;
    std::string severity;
    std::string detail;
    std::string cure;
};

// Tries what jobs need of this machine's kernel and container, and says what is weaker than it could be.
[[nodiscard]] std::vector<Diagnosis> diagnose_sandbox(const Sandbox& sandbox, const RunnerSettings& settings);

}  // namespace kernelpad
