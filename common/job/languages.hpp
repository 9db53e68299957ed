#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "common/base/enum_names.hpp"

namespace kernelpad {

enum class Runtime { cuda, rocm, cpu };

template <>
struct EnumNames<Runtime> {
    static constexpr std::string_view noun = "runtime";
    static constexpr std::array names{"CUDA", "ROCm", "CPU"};
};

enum class Lang { py, cu, hip, cpp };

struct Language {
    const char* name;
    // What builds or runs its sources.
    const char* tool;
    // Whether its `sources` are compiled and linked. If not, `main` is run.
    bool is_compiled;
    // Where its kernels run. Nothing if that is up to the chosen GPU.
    std::optional<Runtime> runtime;
};

// In the order of the enumerators.
inline constexpr std::array k_languages{
    Language{.name = "py", .tool = "python3", .is_compiled = false, .runtime = std::nullopt},
    Language{.name = "cu", .tool = "nvcc", .is_compiled = true, .runtime = Runtime::cuda},
    Language{.name = "hip", .tool = "hipcc", .is_compiled = true, .runtime = Runtime::rocm},
    Language{.name = "cpp", .tool = "g++", .is_compiled = true, .runtime = Runtime::cpu},
};

template <>
struct EnumNames<Lang> {
    static constexpr std::string_view noun = "language";
    static constexpr std::array names = names_in(k_languages);
};

[[nodiscard]] constexpr const Language& row_of(Lang lang) {
    return k_languages.at(static_cast<std::size_t>(lang));
}

}  // namespace kernelpad
