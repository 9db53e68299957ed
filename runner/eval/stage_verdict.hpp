#pragma once

#include <string>

#include "common/job/result.hpp"
#include "common/job/stages.hpp"
#include "runner/sandbox/ending.hpp"

namespace kernelpad {

struct Judgement {
    Verdict verdict = Verdict::passed;
    // Quotes nothing that the harness wrote.
    std::string reason;
};

[[nodiscard]] Judgement judge_stage(const Stage& stage, const Ending& ending, const ResultLines& lines);

}  // namespace kernelpad
