#pragma once

#include "runner/system/cores.hpp"

namespace kernelpad {

// Times a fixed piece of work on every CPU. The figure has no unit. It doubles if a thread gets half of a CPU, or if
// the CPU runs at half of its speed.
// It tries those CPUs, or all if none are given.
[[nodiscard]] double measure_contention(const Cpus& cpus);

}  // namespace kernelpad
