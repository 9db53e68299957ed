#pragma once

#include "common/json/json.hpp"
#include "launcher/records/comparison.hpp"
#include "launcher/report/document.hpp"

namespace kernelpad {

[[nodiscard]] Document describe_comparison(const Comparison& comparison);
[[nodiscard]] json::object to_json(const Comparison& comparison);

}  // namespace kernelpad
