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
    // Of all bytes so far, in lower case.
    [[nodiscard]] std::string hex() const;

private:
    std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> m_context;
};

[[nodiscard]] std::string sha256_hex(std::string_view bytes);

[[nodiscard]] std::string hmac_sha256_hex(std::string_view key, std::string_view bytes);

// Takes the same time wherever they differ, in length too.
[[nodiscard]] bool are_equal_secrets(std::string_view one, std::string_view other);

// Fit for keys.
[[nodiscard]] std::string random_bytes(std::size_t count);

// Of every key below. Any random bytes of this length make a shared key or a private one.
inline constexpr std::size_t k_key_bytes = 32;

// AES-256-GCM: nonce, cipher text, tag.
[[nodiscard]] std::string seal_bytes(std::string_view key, std::string text);
// Nothing if the key is another or the bytes were changed.
[[nodiscard]] std::optional<std::string> unseal_bytes(std::string_view key, std::string_view sealed);

// X25519.
[[nodiscard]] std::string public_key_of(std::string_view private_key);
// A one-time public key, then seal_bytes() under a key that only the holder of the private half can work out.
[[nodiscard]] std::string seal_to_public_key(std::string_view public_key, std::string text);
[[nodiscard]] std::optional<std::string> unseal_with_private_key(std::string_view private_key, std::string_view sealed);

// Version 4, in lower case with dashes.
[[nodiscard]] std::string random_uuid();

}  // namespace kernelpad
