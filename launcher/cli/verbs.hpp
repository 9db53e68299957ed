#pragma once

#include "launcher/cli/flags.hpp"

// Each declares its verb's arguments and returns its work; one file apiece under verbs/.
namespace kernelpad::verbs {

[[gnu::weak]] Action run(Flags& flags);
[[gnu::weak]] Action pack(Flags& flags);
[[gnu::weak]] Action check(Flags& flags);
[[gnu::weak]] Action watch(Flags& flags);
[[gnu::weak]] Action cancel(Flags& flags);
[[gnu::weak]] Action artifacts(Flags& flags);
[[gnu::weak]] Action download(Flags& flags);
[[gnu::weak]] Action report(Flags& flags);
[[gnu::weak]] Action compare(Flags& flags);
[[gnu::weak]] Action trace(Flags& flags);
[[gnu::weak]] Action view(Flags& flags);
[[gnu::weak]] Action init(Flags& flags);
[[gnu::weak]] Action doctor(Flags& flags);

}  // namespace kernelpad::verbs
