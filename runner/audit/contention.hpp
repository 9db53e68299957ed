#pragma once

namespace kernelpad {

// Times a fixed piece of work on every CPU. The figure has no unit. It doubles if a thread gets half of a CPU, or if
// the CPU runs at half of its speed.
[[nodiscard]] double measure_contention();

}  // namespace kernelpad
