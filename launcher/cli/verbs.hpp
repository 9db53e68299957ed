#pragma once

#include "launcher/cli/flags.hpp"

// Each function declares a verb's arguments and returns its action. Each has its own file under verbs/.
namespace kernelpad::verbs {

Action run(Flags& flags);
Action sweep(Flags& flags);
Action batch(Flags& flags);
Action gate(Flags& flags);
Action new_task(Flags& flags);
Action pack(Flags& flags);
Action check(Flags& flags);
Action watch(Flags& flags);
Action cancel(Flags& flags);
Action artifacts(Flags& flags);
Action download(Flags& flags);
Action history(Flags& flags);
Action show(Flags& flags);
Action report(Flags& flags);
Action compare(Flags& flags);
Action trace(Flags& flags);
Action view(Flags& flags);
Action serve(Flags& flags);
Action token(Flags& flags);
Action init(Flags& flags);
Action doctor(Flags& flags);
Action completion(Flags& flags);

}  // namespace kernelpad::verbs
