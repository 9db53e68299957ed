#pragma once

#include <string>

#include "common/job/config.hpp"

// A job with variants builds and tests each one separately. It then times them in rounds, each once in every round.
namespace kernelpad {

inline constexpr std::size_t k_max_variants = 64;
inline constexpr std::size_t k_max_rounds = 200;

// Returns the changes that turn `job` into `wanted`.
[[nodiscard]] Variant variant_of(const Config& job, const Config& wanted, std::string name);

// Returns the variant as a job of its own, in mode benchmark. Throws bad input that names the variant.
[[nodiscard]] Config config_of(const Config& job, const Variant& variant);

// validate() calls these two.
void validate_rounds(const Rounds& rounds);
void validate_variants(const Config& job);

}  // namespace kernelpad
