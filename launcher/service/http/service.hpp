#pragma once

#include <functional>
#include <string>

#include "launcher/service/options.hpp"

namespace kernelpad::service {

// Throws if it cannot start. Otherwise it calls `on_listening` with its address, serves until it is interrupted,
// drains, and ends the process. Unfinished jobs are not unwound: the next start takes them up, as after a crash.
[[noreturn]] void serve(Options options, const std::function<void(const std::string&)>& on_listening);

}  // namespace kernelpad::service
