#pragma once

#include "launcher/results/comparison.hpp"
#include "launcher/results/document.hpp"

namespace kernelpad {

// Lays out the machine, the build and each stage. The verdict comes last, where a terminal leaves it in view.
[[nodiscard]] Document describe_result(const Result& result);

// Gives NAME or NAME=VALUE for each member of a result's `defines`.
[[nodiscard]] std::vector<std::string> spelled_defines(const json::object& defines);

[[nodiscard]] Document describe_comparison(const Comparison& comparison);
[[nodiscard]] json::object to_json(const Comparison& comparison);

}  // namespace kernelpad
