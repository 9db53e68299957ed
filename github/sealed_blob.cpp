#include "github/sealed_blob.hpp"

#include <algorithm>
#include <memory>

#include <fmt/format.h>
#include <openssl/evp.h>

#include "common/base/crypto.hpp"
#include "common/base/encoding.hpp"
#include "common/json/fields.hpp"
#include "common/text/text.hpp"

namespace kernelpad::github {
namespace {

constexpr std::string_view k_blob_scheme = "kernelpad-blob:";
constexpr std::string_view k_blob_version = "1";
constexpr std::size_t k_blob_key_bytes = 32;
constexpr std::size_t k_nonce_bytes = 12;
constexpr std::size_t k_tag_bytes = 16;

enum class Direction { decrypt = 0, encrypt = 1 };

// In place. Encrypting fills `tag`; decrypting is false if `tag` does not fit.
bool apply_gcm(Direction direction, std::string key, std::string nonce, std::string& text, std::string& tag) {
    const auto raw = [](std::string& bytes) { return reinterpret_cast<unsigned char*>(bytes.data()); };
    const std::unique_ptr<EVP_CIPHER_CTX, decltype(&EVP_CIPHER_CTX_free)> owner(EVP_CIPHER_CTX_new(),
                                                                                EVP_CIPHER_CTX_free);
    EVP_CIPHER_CTX* context = owner.get();
    const bool encrypts = direction == Direction::encrypt;
    int length = 0;
    return EVP_CipherInit_ex(context, EVP_aes_256_gcm(), nullptr, raw(key), raw(nonce), encrypts ? 1 : 0) == 1 &&
           EVP_CipherUpdate(context, raw(text), &length, raw(text), static_cast<int>(text.size())) == 1 &&
           (encrypts || EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_GCM_SET_TAG, k_tag_bytes, tag.data()) == 1) &&
           EVP_CipherFinal_ex(context, raw(text) + length, &length) == 1 &&
           (!encrypts || EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_GCM_GET_TAG, k_tag_bytes, tag.data()) == 1);
}

std::string encrypt_blob(const std::string& key, std::string text) {
    const std::string nonce = random_bytes(k_nonce_bytes);
    std::string tag(k_tag_bytes, '\0');
    if (!apply_gcm(Direction::encrypt, key, nonce, text, tag)) {
        throw failure("OpenSSL could not encrypt the payload");
    }
    return nonce + text + tag;
}

std::optional<std::string> decrypt_blob(const std::string& key, std::string_view blob) {
    if (blob.size() < k_nonce_bytes + k_tag_bytes) {
        return std::nullopt;
    }
    std::string text(blob.substr(k_nonce_bytes, blob.size() - k_nonce_bytes - k_tag_bytes));
    std::string tag(blob.substr(blob.size() - k_tag_bytes));
    const bool is_genuine = apply_gcm(Direction::decrypt, key, std::string(blob.substr(0, k_nonce_bytes)), text, tag);
    return is_genuine ? std::optional(std::move(text)) : std::nullopt;
}

struct BlobReference {
    std::string sha;
    std::string key;
};

BlobReference parse_blob_reference(std::string_view text) {
    const std::vector<std::string_view> parts = split(trim(text), ':');
    if (parts.size() < 2 || parts[1] != k_blob_version) {
        throw bad_input("the payload refers to a blob in a way that this version does not know",
                        "update the runner to the launcher's version");
    }
    const std::optional<std::string> key = parts.size() == 4 ? base64_decode(parts[3]) : std::nullopt;
    if (!key || key->size() != k_blob_key_bytes || parts[2].empty() ||
        parts[2].find_first_not_of("0123456789abcdef") != std::string_view::npos) {
        throw bad_input("the payload's reference to a blob is damaged");
    }
    return {.sha = std::string(parts[2]), .key = *key};
}

}  // namespace

bool is_blob_reference(std::string_view text) {
    return trim(text).starts_with(k_blob_scheme);
}

Async<std::string> store_sealed_blob(Client& client, std::string bytes) {
    const std::string key = random_bytes(k_blob_key_bytes);
    const Purpose purpose{fmt::format("upload a payload of {} as a git blob", format_bytes(bytes.size())),
                          "Contents: write"};
    Call call{.method = "POST", .path = "git/blobs", .purpose = purpose, .kind = Call::Kind::upload};
    call.body =
        fmt::format(R"({{"encoding":"base64","content":"{}"}})", base64_encode(encrypt_blob(key, std::move(bytes))));
    const json::value blob = json_body(co_await client.send(std::move(call)), purpose);
    co_return fmt::format("{}{}:{}:{}", k_blob_scheme, k_blob_version, Fields(blob, "blob").get<std::string>("sha"),
                          base64_encode(key));
}

Async<std::string> load_sealed_blob(Client& client, std::string reference) {
    const BlobReference blob = parse_blob_reference(reference);
    const Call call{.path = "git/blobs/" + blob.sha, .purpose = {"read the payload's git blob", "Contents: read"}};
    const json::value body = json_body(co_await client.send(call), call.purpose);
    std::optional<std::string> bytes =
        decrypt_blob(blob.key, base64_decode(Fields(body, "blob").text("content")).value_or(""));
    if (!bytes) {
        throw failure(fmt::format("the git blob {} is damaged, or the payload holds another blob's key", blob.sha));
    }
    co_return *std::move(bytes);
}

}  // namespace kernelpad::github
