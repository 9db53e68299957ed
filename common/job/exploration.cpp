#include "common/job/exploration.hpp"

#include "common/json/keys.hpp"

namespace kernelpad {

static void declare(Keys& keys, FailedInput& input) {  // NOLINT(misc-use-anonymous-namespace): Keys would not find it.
    keys.add("spec", input.spec);
    keys.add("mixed", input.is_mixed);
    keys.add("reason", input.reason);
    keys.add("replay", input.replay);
    keys.add("seed", input.seed);
}

void declare(Keys& keys, Exploration& exploration) {
    keys.add("requested", exploration.requested);
    keys.add("checked", exploration.checked);
    keys.add("dropped", exploration.dropped);
    keys.add("shortfall", exploration.shortfall);
    keys.add("failures", exploration.failures);
}

}  // namespace kernelpad
