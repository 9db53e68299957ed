#include "common/base/environment.hpp"

#include <cstdlib>
#include <string_view>

#include <unistd.h>

#include "common/base/error.hpp"

namespace kernelpad {
namespace {

std::filesystem::path own_folder(const char* name, const char* xdg_variable, const char* under_home) {
    if (const std::optional<std::string> home = get_env("KERNELPAD_HOME")) {
        return std::filesystem::absolute(*home) / name;
    }
    // The XDG specification has relative paths ignored.
    if (const std::optional<std::string> base = get_env(xdg_variable); base && base->starts_with('/')) {
        return std::filesystem::path(*base) / "kernelpad";
    }
    if (const std::optional<std::string> home = get_env("HOME")) {
        return std::filesystem::absolute(*home) / under_home / "kernelpad";
    }
    throw failure("there is no folder for kernelpad's files, since HOME is not set", "set KERNELPAD_HOME");
}

}  // namespace

std::optional<std::string> get_env(const char* name) {
    const char* value = std::getenv(name);
    return value == nullptr || *value == '\0' ? std::nullopt : std::optional<std::string>(value);
}

Environment current_environment() {
    Environment variables;
    for (char** entry = environ; *entry != nullptr; ++entry) {
        const std::string_view text(*entry);
        if (const std::size_t equals = text.find('='); equals != std::string_view::npos) {
            variables.emplace(text.substr(0, equals), text.substr(equals + 1));
        }
    }
    return variables;
}

std::filesystem::path state_folder() {
    return own_folder("state", "XDG_STATE_HOME", ".local/state");
}

std::filesystem::path cache_folder() {
    return own_folder("cache", "XDG_CACHE_HOME", ".cache");
}

std::filesystem::path own_executable() {
    return std::filesystem::read_symlink("/proc/self/exe");
}

}  // namespace kernelpad
