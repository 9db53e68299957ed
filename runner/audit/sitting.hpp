#pragma once

#include "runner/audit/court.hpp"
#include "runner/start/starter.hpp"
#include "runner/system/gpu.hpp"

namespace kernelpad {

struct Party {
    ProgramStarter& starter;
    ConfinedCommand command;
    StartKind kind = StartKind::warm;
};

// Starts both with a socket between them as their stdin, and reads the referee's lines until the order has enough:
//
//     round: NANOSECONDS     wrong: MESSAGE     trouble: MESSAGE     calls: N     varies: False     plan: TEXT
//
// Both find the order's case in cases.txt, in their programs' cases_folder().
[[nodiscard]] Sitting hold_sitting(Party referee, Party player, const SittingOrder& order, const Gpus& gpus,
                                   std::chrono::seconds limit);

}  // namespace kernelpad
