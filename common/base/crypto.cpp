#include "common/base/crypto.hpp"

#include <algorithm>

#include <fmt/core.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>
#include <unistd.h>

#include "common/base/encoding.hpp"
#include "common/base/error.hpp"

namespace kernelpad {
namespace {

void require_openssl(bool succeeded, std::string_view action) {
    if (!succeeded) {
        throw failure(fmt::format("OpenSSL could not {}", action));
    }
}

}  // namespace

Sha256::Sha256() : m_context(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
    require_openssl(m_context && EVP_DigestInit_ex(m_context.get(), EVP_sha256(), nullptr) == 1, "start a digest");
}

void Sha256::update(std::string_view bytes) {
    require_openssl(EVP_DigestUpdate(m_context.get(), bytes.data(), bytes.size()) == 1, "update a digest");
}

std::string Sha256::hex() const {
    // Finishing spends a context, so a copy is finished.
    const Sha256 copy;
    std::string digest(SHA256_DIGEST_LENGTH, '\0');
    require_openssl(
        EVP_MD_CTX_copy_ex(copy.m_context.get(), m_context.get()) == 1 &&
            EVP_DigestFinal_ex(copy.m_context.get(), reinterpret_cast<unsigned char*>(digest.data()), nullptr) == 1,
        "finish a digest");
    return hex_encode(digest);
}

std::string sha256_hex(std::string_view bytes) {
    Sha256 digest;
    digest.update(bytes);
    return digest.hex();
}

std::string hmac_sha256_hex(std::string_view key, std::string_view bytes) {
    std::string digest(SHA256_DIGEST_LENGTH, '\0');
    require_openssl(HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()),
                         reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(),
                         reinterpret_cast<unsigned char*>(digest.data()), nullptr) != nullptr,
                    "sign a message");
    return hex_encode(digest);
}

bool are_equal_secrets(std::string_view one, std::string_view other) {
    // Digests have one length, whatever the secret's.
    const std::string first = sha256_hex(one);
    return CRYPTO_memcmp(first.data(), sha256_hex(other).data(), first.size()) == 0;
}

std::string random_bytes(std::size_t count) {
    std::string bytes(count, '\0');
    // OpenSSL's generator takes milliseconds to start, which every job's first file would wait for.
    constexpr std::size_t most_at_once = 256;
    for (std::size_t done = 0; done < count; done += most_at_once) {
        if (getentropy(&bytes[done], std::min(most_at_once, count - done)) != 0) {
            throw os_failure("make random bytes");
        }
    }
    return bytes;
}

std::string random_uuid() {
    std::string bytes = random_bytes(16);
    bytes[6] = static_cast<char>((bytes[6] & 0x0F) | 0x40);
    bytes[8] = static_cast<char>((bytes[8] & 0x3F) | 0x80);
    std::string text = hex_encode(bytes);
    for (const std::size_t at : {8, 13, 18, 23}) {
        text.insert(at, 1, '-');
    }
    return text;
}

}  // namespace kernelpad
