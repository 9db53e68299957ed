#pragma once

#include <string>

#include "common/json/json.hpp"

namespace kernelpad {

// Returns the value of an unquoted scalar under YAML 1.1, which PyYAML follows and yaml-cpp does not: `off` is false,
// `010` is 8 and `1e-3` is text. Throws bad input for what a config cannot carry: dates, and integers beyond 64 bits.
[[nodiscard]] json::value resolve_plain_scalar(const std::string& raw_text);

}  // namespace kernelpad
