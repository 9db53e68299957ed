#include "launcher/service/store/machine_run.hpp"

#include <fmt/core.h>

namespace kernelpad::service {

std::string DiscardedRun::reason() const {
    const bool is_slow = status() == MachineStatus::slow;
    return fmt::format("the machine {} was {:.1f}% {} than usual", machine, 100 * ((is_slow ? 1 / speed : speed) - 1),
                       is_slow ? "slower" : "faster");
}

}  // namespace kernelpad::service
