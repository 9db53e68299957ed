#pragma once

#include <string>

#include "common/job/config.hpp"

// A job with variants builds and tests each apart, and then times them in turn, round after round.
namespace kernelpad {

inline constexpr std::size_t k_max_variants = 64;
inline constexpr std::size_t k_max_rounds = 200;

// What makes `wanted` of `job`.
[[nodiscard]] Variant variant_of(const Config& job, const Config& wanted, std::string name);

// A plain job in mode benchmark. Throws bad input that names the variant.
[[nodiscard]] Config config_of(const Config& job, const Variant& variant);

// Parts of validate().
void validate_rounds(const Rounds& rounds);
void validate_variants(const Config& job);

}  // namespace kernelpad
