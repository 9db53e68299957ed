#pragma once

#include <optional>

namespace kernelpad {

class Keys;

// How many times quicker a submission is than its baseline. A few rounds give no bounds.
struct Speedup {
    double value = 1;
    std::optional<double> low;
    std::optional<double> high;
    // The baseline's own time.
    double baseline_ns = 0;
};

void declare(Keys& keys, Speedup& speedup);

}  // namespace kernelpad
