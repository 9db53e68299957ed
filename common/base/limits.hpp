#pragma once

#include <cstdint>

namespace kernelpad {

inline constexpr std::uint64_t k_kib = 1024;
inline constexpr std::uint64_t k_mib = 1024 * k_kib;
inline constexpr std::uint64_t k_gib = 1024 * k_mib;

// This limits the config as JSON, with every source file in it.
inline constexpr std::uint64_t k_max_config_bytes = 32 * k_mib;
inline constexpr std::uint64_t k_max_result_bytes = 256 * k_mib;

}  // namespace kernelpad
