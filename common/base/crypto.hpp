#pragma once

#include <cstddef>
#include <memory>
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

// Version 4, in lower case with dashes.
[[nodiscard]] std::string random_uuid();

}  // namespace kernelpad
