#pragma once

#include <array>
#include <cstdint>

#include <sys/types.h>

#include "common/base/enum_names.hpp"

namespace kernelpad {

// Strongest first.
enum class Isolation { bubblewrap, landlock, none };

template <>
struct EnumNames<Isolation> {
    static constexpr std::string_view noun = "isolation level";
    static constexpr std::array names{"bubblewrap", "landlock", "none"};
};

// For all processes of one sandbox together.
struct SandboxLimits {
    std::uint64_t memory_bytes = 0;
    std::uint64_t disk_bytes = 0;
    // Threads count too.
    std::uint64_t processes = 0;
};

// The user and group that a runner started by root gives to what it confines.
inline constexpr uid_t k_nobody = 65534;

// Where a confined command finds the result pipe.
inline constexpr int k_result_descriptor = 3;

}  // namespace kernelpad
