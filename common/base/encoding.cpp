#include "common/base/encoding.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <memory>
#include <span>

#include <boost/url/rfc/unreserved_chars.hpp>
#include <fmt/format.h>
#include <openssl/evp.h>
#include <zlib.h>

#include "common/base/error.hpp"
#include "common/text/text.hpp"

namespace kernelpad {
namespace {

const unsigned char* unsigned_bytes(std::string_view bytes) {
    return reinterpret_cast<const unsigned char*>(bytes.data());
}

unsigned char* writable_bytes(char* bytes) {
    return reinterpret_cast<unsigned char*>(bytes);
}

}  // namespace

std::string base64_encode(std::string_view bytes) {
    // OpenSSL ends the text with a NUL, which overwrites the string's own terminator.
    std::string text((bytes.size() + 2) / 3 * 4, '\0');
    EVP_EncodeBlock(writable_bytes(text.data()), unsigned_bytes(bytes), static_cast<int>(bytes.size()));
    return text;
}

std::string base64url_encode(std::string_view bytes) {
    std::string text = base64_encode(bytes);
    std::ranges::replace(text, '+', '-');
    std::ranges::replace(text, '/', '_');
    std::erase(text, '=');
    return text;
}

std::optional<std::string> base64_decode(std::string_view text) {
    std::string digits;
    digits.reserve(text.size() + 3);
    for (const char digit : text) {
        if (digit != ' ' && digit != '\n' && digit != '\r' && digit != '\t') {
            digits += digit == '-' ? '+' : digit == '_' || digit == '*' ? '/' : digit;
        }
    }
    digits.erase(digits.find_last_not_of('=') + 1);
    if (digits.size() % 4 == 1 || contains(digits, "=")) {
        return std::nullopt;
    }

    const std::size_t size = digits.size() * 3 / 4;
    digits.append((4 - digits.size() % 4) % 4, '=');
    std::string bytes(digits.size() / 4 * 3, '\0');
    const int decoded =
        EVP_DecodeBlock(writable_bytes(bytes.data()), unsigned_bytes(digits), static_cast<int>(digits.size()));
    if (decoded != static_cast<int>(bytes.size())) {
        return std::nullopt;
    }
    bytes.resize(size);
    return bytes;
}

std::string hex_encode(std::string_view bytes) {
    return fmt::format("{:02x}", fmt::join(std::span(unsigned_bytes(bytes), bytes.size()), ""));
}

std::optional<std::string> hex_decode(std::string_view text) {
    std::string bytes;
    for (; text.size() >= 2; text.remove_prefix(2)) {
        unsigned char byte = 0;
        const char* end = text.data() + 2;
        if (std::from_chars(end - 2, end, byte, 16).ptr != end) {
            return std::nullopt;
        }
        bytes += static_cast<char>(byte);
    }
    return text.empty() ? std::optional(std::move(bytes)) : std::nullopt;
}

std::string percent_encode(std::string_view text, std::string_view keep) {
    // boost::urls::encode cannot keep the `%` of a URL that is encoded already.
    std::string out;
    for (const char byte : text) {
        if (boost::urls::unreserved_chars(byte) || keep.find(byte) != std::string_view::npos) {
            out += byte;
        } else {
            out += fmt::format("%{:02X}", static_cast<unsigned char>(byte));
        }
    }
    return out;
}

std::string zlib_compress(std::string_view bytes) {
    uLongf size = compressBound(bytes.size());
    std::string packed(size, '\0');
    if (compress(writable_bytes(packed.data()), &size, unsigned_bytes(bytes), bytes.size()) != Z_OK) {
        throw failure("cannot compress: out of memory");
    }
    packed.resize(size);
    return packed;
}

std::string zlib_decompress(std::string_view bytes, std::uint64_t limit) {
    z_stream stream{};
    if (inflateInit(&stream) != Z_OK) {
        throw failure("cannot decompress: out of memory");
    }
    const std::unique_ptr<z_stream, int (*)(z_streamp)> owner(&stream, inflateEnd);
    stream.next_in = const_cast<unsigned char*>(unsigned_bytes(bytes));
    stream.avail_in = static_cast<uInt>(bytes.size());

    std::string out;
    std::array<char, 65536> chunk{};
    for (int status = Z_OK; status != Z_STREAM_END;) {
        stream.next_out = writable_bytes(chunk.data());
        stream.avail_out = chunk.size();
        status = inflate(&stream, Z_NO_FLUSH);
        if (status != Z_OK && status != Z_STREAM_END) {
            throw bad_input(status == Z_BUF_ERROR ? "the compressed data is cut short"
                                                  : "the data is not a zlib stream, or is damaged");
        }
        out.append(chunk.data(), chunk.size() - stream.avail_out);
        if (out.size() > limit) {
            throw bad_input(fmt::format("the data unpacks to more than the limit of {}", format_bytes(limit)));
        }
    }
    return out;
}

}  // namespace kernelpad
