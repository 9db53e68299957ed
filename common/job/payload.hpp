#pragma once

#include <string>
#include <string_view>

#include "common/job/config.hpp"

namespace kernelpad {

// kernelbot's encoding of a config: base64 of zlib of JSON. Both throw bad input, above k_max_config_bytes too.
[[nodiscard]] std::string encode_payload(const Config& config);
[[nodiscard]] Config decode_payload(std::string_view payload);

}  // namespace kernelpad
