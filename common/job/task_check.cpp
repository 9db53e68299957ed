#include "common/job/task_check.hpp"

#include "common/json/keys.hpp"

namespace kernelpad {

static void declare(Keys& keys, CheckerTrial& trial) {  // NOLINT(misc-use-anonymous-namespace): Keys would not find it.
    keys.add("name", trial.name);
    keys.add("description", trial.description);
    keys.add("tried", trial.tried);
    keys.add("accepted", trial.accepted);
    keys.add("fault", trial.is_fault);
}

void declare(Keys& keys, TaskCheck& check) {
    keys.require("status", check.status);
    keys.add("problems", check.problems);
    keys.add("notes", check.notes);
    keys.add("trials", check.trials);
    keys.add("inputs_depend_on_seed", check.inputs_depend_on_seed);
}

}  // namespace kernelpad
