#pragma once

#include <functional>
#include <string>

#include "launcher/service/options.hpp"

namespace kernelpad::service {

// Calls `on_listening` with the service's address, serves until it is interrupted, drains, and ends the process. Throws
// if it cannot start. Unfinished jobs are left as they are stored, and the next start resumes them as after a crash.
[[noreturn]] void serve(Options options, const std::function<void(const std::string&)>& on_listening);

}  // namespace kernelpad::service
