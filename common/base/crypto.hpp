#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

struct evp_md_ctx_st;

namespace kernelpad {

class Sha256 {
public:
    Sha256();
    void update(std::string_view bytes);
    // Returns the digest of all bytes so far, in lower case.
    [[nodiscard]] std::string hex() const;

private:
    std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> m_context;
};

[[nodiscard]] std::string sha256_hex(std::string_view bytes);

[[nodiscard]] std::string hmac_sha256_hex(std::string_view key, std::string_view bytes);

// Compares in constant time, even if the lengths differ.
[[nodiscard]] bool are_equal_secrets(std::string_view one, std::string_view other);

// The bytes are cryptographically secure.
[[nodiscard]] std::string random_bytes(std::size_t count);

// Every key below has this length. Any random bytes make a valid symmetric or private key.
inline constexpr std::size_t k_key_bytes = 32;

// Encrypts with AES-256-GCM. The result is the nonce, the cipher text and the tag.
[[nodiscard]] std::string seal_bytes(std::string_view key, std::string text);
// Returns nothing if the key is wrong or the bytes were changed.
[[nodiscard]] std::optional<std::string> unseal_bytes(std::string_view key, std::string_view sealed);

// The key pair is X25519.
[[nodiscard]] std::string public_key_of(std::string_view private_key);
// The result is an ephemeral public key, followed by seal_bytes() under the secret shared with `public_key`.
[[nodiscard]] std::string seal_to_public_key(std::string_view public_key, std::string text);
[[nodiscard]] std::optional<std::string> unseal_with_private_key(std::string_view private_key, std::string_view sealed);

// Returns a version 4 UUID, in lower case with dashes.
[[nodiscard]] std::string random_uuid();

}  // namespace kernelpad
