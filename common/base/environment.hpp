#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>

namespace kernelpad {

using Environment = std::map<std::string, std::string>;

// An empty variable counts as unset: Actions passes an absent secret that way.
[[nodiscard]] std::optional<std::string> get_env(const char* name);
[[nodiscard]] Environment current_environment();

// Under KERNELPAD_HOME, else the XDG folders. Neither is created.
[[nodiscard]] std::filesystem::path state_folder();
[[nodiscard]] std::filesystem::path cache_folder();

[[nodiscard]] std::filesystem::path own_executable();

}  // namespace kernelpad
