#pragma once

#include "common/base/clock.hpp"

namespace kernelpad::github {

// The sends of one dispatch that may have started a run. Stored before each, they let another process go on from there.
struct Sends {
    int count = 0;
    WallTime first_at;
    WallTime last_at;
    // GitHub took the last one, without naming the run.
    bool is_accepted = false;
};

}  // namespace kernelpad::github
