#pragma once

#include "common/job/stages.hpp"
#include "runner/toolchain/build.hpp"

namespace kernelpad {

struct EndedStage {
    const BuildContext& context;
    const Build& build;
    const Stage& stage;
    const Ending& ending;
    // This has more of the harness's stderr than the result keeps.
    const std::string& err;
    // What the harness printed when it was asked where it hangs.
    const std::string& stacks;
};

// Puts the cause of a judged stage's failure, and its place in the submission, into the stage's reason. It also adds
// the stack of a hang or of a native crash to stderr. It changes no verdict, and does nothing for a stage that passed.
//
// The reason may then quote the submission. That is never so for the verdicts whose reason a private job shows.
void add_cause(EvalResult& result, const EndedStage& ended);

}  // namespace kernelpad
