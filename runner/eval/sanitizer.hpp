#pragma once

#include <string>

#include "runner/sandbox/stage_runner.hpp"

namespace kernelpad {

// "" unless the config asks for one.
[[nodiscard]] std::string sanitizer_name(const Config& config);

// A finding ends the stage as `crashed`, with the sanitizer's report in its output. Throws if there is no sanitizer.
[[nodiscard]] EvalResult run_sanitized(const Config& config, const Stage& stage, StageRunner& runner);

}  // namespace kernelpad
