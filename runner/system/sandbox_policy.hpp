#pragma once

#include <array>
#include <cstdint>

#include <sys/types.h>

#include "common/base/enum_names.hpp"

namespace kernelpad {

// The strongest level comes first.
enum class Isolation { bubblewrap, landlock, none };

template <>
struct EnumNames<Isolation> {
    static constexpr std::string_view noun = "isolation level";
    static constexpr std::array names{"bubblewrap", "landlock", "none"};
};

// Each limit applies to all processes of one sandbox together. The variants of a job also share the disk limit.
struct SandboxLimits {
    std::uint64_t memory_bytes = 0;
    std::uint64_t disk_bytes = 0;
    // Threads count too.
    std::uint64_t processes = 0;
};

// A runner that is root runs its commands as this user and group.
inline constexpr uid_t k_nobody = 65534;

// A confined command finds the result pipe at this descriptor.
inline constexpr int k_result_descriptor = 3;

}  // namespace kernelpad
