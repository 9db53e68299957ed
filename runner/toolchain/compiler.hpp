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

// Returns "90" for "sm_90".
[[nodiscard]] std::string bare_arch(std::string_view arch);

// Returns the arch of this very device: "90a" for an H100, which has instructions that later ones lack.
[[nodiscard]] std::string own_arch(const Gpus& gpus);

// Returns the config's arch, or else the device's, or else one that every supported compiler knows. C++ has none.
[[nodiscard]] std::string target_arch(const Config& config, const Gpus& gpus);

// Returns a name for the file that the compiler cannot take for an option.
[[nodiscard]] std::string as_operand(const std::string& file);

// Returns the flags that go between the compiler and `-c SOURCE -o OBJECT`.
[[nodiscard]] std::vector<std::string> compile_flags(const Config& config, const std::string& arch);
// Returns the flags that take the place of -c to run every pass of the preprocessor, with `header` before all else.
[[nodiscard]] std::vector<std::string> preprocessing_flags(const Config& config, const std::string& header);
// Returns the flags that follow the objects.
[[nodiscard]] std::vector<std::string> link_flags(const Config& config, const std::string& arch);
// Returns the flags that take the place of -c to write PTX or assembly.
[[nodiscard]] std::vector<std::string> listing_flags(const Config& config);
[[nodiscard]] Environment compiler_variables(const Config& config);

// Returns the absolute folders that the task gives with `option`, which is -I, -isystem or -L.
[[nodiscard]] std::vector<fs::path> folders_in_flags(const Config& config, std::string_view option);

}  // namespace kernelpad
