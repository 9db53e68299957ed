#pragma once

#include "common/job/result.hpp"
#include "launcher/report/document.hpp"

namespace kernelpad {

// Where the time went in a profile run whose harness was started, and how to open its trace.
void add_profile_run(Document& document, const EvalResult& run);

}  // namespace kernelpad
