#pragma once

#include <string>

#include <yaml-cpp/node/node.h>

namespace kernelpad {

// Parses a text that must be exactly one YAML document. Throws bad input that names `file`, the line and the cause.
[[nodiscard]] YAML::Node parse_yaml(const std::string& text, const std::string& file);

// Formats a position as "task.yml:12".
[[nodiscard]] std::string yaml_location(const std::string& file, const YAML::Mark& mark);

inline constexpr int k_max_yaml_depth = 32;
inline constexpr std::size_t k_max_yaml_values = 200'000;

}  // namespace kernelpad
