#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace kernelpad {

// Uses the standard alphabet, with padding.
[[nodiscard]] std::string base64_encode(std::string_view bytes);
// Uses the URL alphabet, without padding.
[[nodiscard]] std::string base64url_encode(std::string_view bytes);
// Skips white space. Takes both alphabets, and `*` for `/` as kernelbot's harnesses write it.
[[nodiscard]] std::optional<std::string> base64_decode(std::string_view text);

// Writes lower case.
[[nodiscard]] std::string hex_encode(std::string_view bytes);
// Takes either case.
[[nodiscard]] std::optional<std::string> hex_decode(std::string_view text);

// Escapes all but letters, digits, `-._~` and the characters of `keep`.
[[nodiscard]] std::string percent_encode(std::string_view text, std::string_view keep = {});

// Writes the zlib format of RFC 1950.
[[nodiscard]] std::string zlib_compress(std::string_view bytes);
// Throws bad input if the stream is damaged, cut short or holds more than `limit` bytes.
[[nodiscard]] std::string zlib_decompress(std::string_view bytes, std::uint64_t limit);

}  // namespace kernelpad
