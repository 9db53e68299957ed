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

// These lie under KERNELPAD_HOME if that is set, and otherwise in the XDG folders. Neither function creates its folder.
[[nodiscard]] std::filesystem::path state_folder();
[[nodiscard]] std::filesystem::path cache_folder();

[[nodiscard]] std::filesystem::path own_executable();

}  // namespace kernelpad
