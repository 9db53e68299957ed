#pragma once

#include <optional>
#include <string>

#include "common/job/result.hpp"
#include "common/job/stages.hpp"
#include "runner/sandbox/ending.hpp"

namespace kernelpad {

struct Judgement {
    Verdict verdict = Verdict::passed;
    // It quotes nothing that the harness wrote.
    std::string reason;
};

// How many cases the harness says that it reports.
[[nodiscard]] std::optional<std::size_t> reported_count(const Stage& stage, const ResultLines& lines);

// The stage with its cases as the harness numbered them, which may be fewer or in another order. It is unchanged unless
// each reported case names one of the stage's by its spec.
[[nodiscard]] Stage as_reported(const Stage& stage, const ResultLines& lines);

// How far the harness got, as in "in the test stage, in test 2 (n: 128)".
[[nodiscard]] std::string whereabouts(const Stage& stage, const ResultLines& lines);

// A complete report of only some cases passes here. Control::review decides whether the harness may leave the rest out.
[[nodiscard]] Judgement judge_stage(const Stage& stage, const Ending& ending, const ResultLines& lines);

}  // namespace kernelpad
