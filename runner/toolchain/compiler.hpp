#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/base/environment.hpp"
#include "common/base/files.hpp"
#include "common/job/config.hpp"
#include "runner/system/gpu.hpp"

// All that the runner knows of compiler flags.
namespace kernelpad {

// Compilers run in the task's folder, and this leads from there to the built-in harness. A relative path keeps
// the command the same from job to job.
inline constexpr std::string_view k_harness_include_folder = "../include";

// "90" for "sm_90".
[[nodiscard]] std::string bare_arch(std::string_view arch);

// What builds for this very device: "90a" for an H100, which has instructions that later ones lack.
[[nodiscard]] std::string own_arch(const Gpus& gpus);

// The config's, else the device's, else one that every supported compiler knows. "" for C++.
[[nodiscard]] std::string target_arch(const Config& config, const Gpus& gpus);

// A name that the compiler cannot take for an option.
[[nodiscard]] std::string as_operand(const std::string& file);

// What goes between the compiler and `-c SOURCE -o OBJECT`.
[[nodiscard]] std::vector<std::string> compile_flags(const Config& config, const std::string& arch);
// What follows the objects.
[[nodiscard]] std::vector<std::string> link_flags(const Config& config, const std::string& arch);
// In place of -c, for ptx or asm.
[[nodiscard]] std::vector<std::string> listing_flags(const Config& config);
[[nodiscard]] Environment compiler_variables(const Config& config);

// The absolute folders that the task gives with `option`, which is -I, -isystem or -L.
[[nodiscard]] std::vector<fs::path> folders_in_flags(const Config& config, std::string_view option);

}  // namespace kernelpad
