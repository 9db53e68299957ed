#pragma once

#include "../emulator.hpp"

#define NVTX_VERSION 3

inline void nvtxRangePushA(const char* name) { emulator::log("push ", name); }
inline void nvtxRangePop() { emulator::log("pop"); }
