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

constexpr std::size_t k_nonce_bytes = 12;
constexpr std::size_t k_tag_bytes = 16;

unsigned char* unsigned_data(std::string& bytes) {
    return reinterpret_cast<unsigned char*>(bytes.data());
}

const unsigned char* unsigned_view(std::string_view bytes) {
    return reinterpret_cast<const unsigned char*>(bytes.data());
}

enum class CipherDirection { decrypt, encrypt };

// Works on `text` in place. Encrypting fills `tag`, and decrypting returns false if `tag` does not match.
bool apply_gcm(CipherDirection direction, std::string_view key, std::string_view nonce, std::string& text,
               std::string& tag) {
    const std::unique_ptr<EVP_CIPHER_CTX, decltype(&EVP_CIPHER_CTX_free)> owner(EVP_CIPHER_CTX_new(),
                                                                                EVP_CIPHER_CTX_free);
    EVP_CIPHER_CTX* context = owner.get();
    const bool encrypts = direction == CipherDirection::encrypt;
    unsigned char* data = unsigned_data(text);
    int length = 0;
    return key.size() == k_key_bytes &&
           EVP_CipherInit_ex(context, EVP_aes_256_gcm(), nullptr, unsigned_view(key), unsigned_view(nonce),
                             encrypts ? 1 : 0) == 1 &&
           EVP_CipherUpdate(context, data, &length, data, static_cast<int>(text.size())) == 1 &&
           (encrypts || EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_GCM_SET_TAG, k_tag_bytes, tag.data()) == 1) &&
           EVP_CipherFinal_ex(context, data + length, &length) == 1 &&
           (!encrypts || EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_GCM_GET_TAG, k_tag_bytes, tag.data()) == 1);
}

using CurveKey = std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)>;

CurveKey load_private_key(std::string_view bytes) {
    CurveKey key(EVP_PKEY_new_raw_private_key(EVP_PKEY_X25519, nullptr, unsigned_view(bytes), bytes.size()),
                 EVP_PKEY_free);
    require_openssl(key != nullptr, "load a private key");
    return key;
}

// Derives the key that both sides share. `parties` is the ephemeral public key followed by the recipient's. Returns
// nothing if `theirs` is no usable key.
std::optional<std::string> agree_on_key(std::string_view ours, std::string_view theirs, std::string_view parties) {
    const CurveKey own = load_private_key(ours);
    const CurveKey peer(EVP_PKEY_new_raw_public_key(EVP_PKEY_X25519, nullptr, unsigned_view(theirs), theirs.size()),
                        EVP_PKEY_free);
    const std::unique_ptr<EVP_PKEY_CTX, decltype(&EVP_PKEY_CTX_free)> context(EVP_PKEY_CTX_new(own.get(), nullptr),
                                                                              EVP_PKEY_CTX_free);
    std::string secret(k_key_bytes, '\0');
    std::size_t size = secret.size();
    if (!peer || !context || EVP_PKEY_derive_init(context.get()) != 1 ||
        EVP_PKEY_derive_set_peer(context.get(), peer.get()) != 1 ||
        EVP_PKEY_derive(context.get(), unsigned_data(secret), &size) != 1) {
        return std::nullopt;
    }
    return hex_decode(hmac_sha256_hex(parties, secret));
}

}  // namespace

Sha256::Sha256() : m_context(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
    require_openssl(m_context && EVP_DigestInit_ex(m_context.get(), EVP_sha256(), nullptr) == 1, "start a digest");
}

void Sha256::update(std::string_view bytes) {
    require_openssl(EVP_DigestUpdate(m_context.get(), bytes.data(), bytes.size()) == 1, "update a digest");
}

std::string Sha256::hex() const {
    // A finalised context takes no more bytes, so the digest comes from a copy.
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
    // Comparing digests hides the lengths of the secrets.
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

std::string seal_bytes(std::string_view key, std::string text) {
    const std::string nonce = random_bytes(k_nonce_bytes);
    std::string tag(k_tag_bytes, '\0');
    require_openssl(apply_gcm(CipherDirection::encrypt, key, nonce, text, tag), "encrypt");
    return nonce + text + tag;
}

std::optional<std::string> unseal_bytes(std::string_view key, std::string_view sealed) {
    if (sealed.size() < k_nonce_bytes + k_tag_bytes) {
        return std::nullopt;
    }
    std::string text(sealed.substr(k_nonce_bytes, sealed.size() - k_nonce_bytes - k_tag_bytes));
    std::string tag(sealed.substr(sealed.size() - k_tag_bytes));
    const bool is_genuine = apply_gcm(CipherDirection::decrypt, key, sealed.substr(0, k_nonce_bytes), text, tag);
    return is_genuine ? std::optional(std::move(text)) : std::nullopt;
}

std::string public_key_of(std::string_view private_key) {
    std::string key(k_key_bytes, '\0');
    std::size_t size = key.size();
    require_openssl(EVP_PKEY_get_raw_public_key(load_private_key(private_key).get(), unsigned_data(key), &size) == 1,
                    "make a public key");
    return key;
}

std::string seal_to_public_key(std::string_view public_key, std::string text) {
    const std::string one_time = random_bytes(k_key_bytes);
    const std::string sender = public_key_of(one_time);
    const std::optional<std::string> key = agree_on_key(one_time, public_key, sender + std::string(public_key));
    if (!key) {
        throw bad_input("nothing can be sealed to that public key");
    }
    return sender + seal_bytes(*key, std::move(text));
}

std::optional<std::string> unseal_with_private_key(std::string_view private_key, std::string_view sealed) {
    const std::string sender(sealed.substr(0, k_key_bytes));
    const std::optional<std::string> key = agree_on_key(private_key, sender, sender + public_key_of(private_key));
    return key ? unseal_bytes(*key, sealed.substr(k_key_bytes)) : std::nullopt;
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
