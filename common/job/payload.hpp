#pragma once

#include <string>
#include <string_view>

#include "common/job/config.hpp"

namespace kernelpad {

// A payload is a config as kernelbot encodes it: JSON, compressed with zlib, in base64. Both functions throw bad input,
// also for a config above k_max_config_bytes.
[[nodiscard]] std::string encode_payload(const Config& config);
[[nodiscard]] Config decode_payload(std::string_view payload);

}  // namespace kernelpad
