#include "common/job/payload.hpp"

#include <fmt/core.h>

#include "common/base/encoding.hpp"
#include "common/base/limits.hpp"
#include "common/text/text.hpp"

namespace kernelpad {

std::string encode_payload(const Config& config) {
    const std::string text = write_json(to_json(config), JsonStyle::python);
    if (text.size() > k_max_config_bytes) {
        throw bad_input(fmt::format("the task and the submission come to {}, more than the limit of {}",
                                    format_bytes(text.size()), format_bytes(k_max_config_bytes)),
                        "generate large data in the task instead of sending it");
    }
    return base64_encode(zlib_compress(text));
}

Config decode_payload(std::string_view payload) {
    const std::optional<std::string> packed = base64_decode(payload);
    if (!packed || packed->empty()) {
        throw bad_input(packed ? "the payload is empty" : "the payload is not base64",
                        "`kernelpad pack --payload` makes one");
    }
    std::string text;
    try {
        text = zlib_decompress(*packed, k_max_config_bytes);
    } catch (const Error& error) {
        throw error.within("the payload");
    }
    return config_from_json(parse_json(text, "the payload", ErrorKind::bad_input, JsonDialect::python));
}

}  // namespace kernelpad
