#pragma once

#include <string>

#include "runner/eval/result_parser.hpp"
#include "runner/start/starter.hpp"

namespace kernelpad {

// The start of a harness by which its stage is judged.
struct HarnessStart {
    StartOutcome started;
    // It has read that start's result lines.
    ResultParser parser;
    // Tells the user of any other starts that ended differently, or is "".
    std::string warning;
};

// Whether a start failed in a way that a fork could have caused and a fresh process might not repeat.
[[nodiscard]] bool may_be_the_forks_fault(const StartOutcome& started);

// Starts a stage's harness. A crash after a warm start may be the fault of the fork and not of the submission, so the
// harness is then started again. The crash is forgiven only if it repeats in every warm start and in no cold one.
[[nodiscard]] HarnessStart start_harness(ProgramStarter& starter, const ConfinedCommand& command, StartKind kind,
                                         Mode mode);

}  // namespace kernelpad
