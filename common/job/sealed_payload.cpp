#include "common/job/sealed_payload.hpp"

#include "common/base/crypto.hpp"
#include "common/base/encoding.hpp"
#include "common/base/error.hpp"
#include "common/text/text.hpp"

namespace kernelpad {
namespace {

constexpr std::string_view k_sealed_scheme = "kernelpad-sealed:";
constexpr std::string_view k_sealed_prefix = "kernelpad-sealed:1:";

}  // namespace

PayloadKey parse_payload_key(const std::optional<std::string>& value) {
    if (!value || trim(*value) == "none") {
        return {.is_waived = value.has_value()};
    }
    std::optional<std::string> bytes = hex_decode(trim(*value));
    if (!bytes || bytes->size() != k_key_bytes) {
        throw bad_input("KERNELPAD_KEY must be 64 hex digits, or none", std::string("make one with: ") + k_key_command);
    }
    return {.bytes = std::move(bytes)};
}

std::string seal_payload(std::string_view key, std::string bytes) {
    return std::string(k_sealed_prefix) + base64_encode(seal_bytes(key, std::move(bytes)));
}

bool is_sealed_payload(std::string_view text) {
    return trim(text).starts_with(k_sealed_scheme);
}

std::string open_payload(const PayloadKey& key, std::string_view text) {
    text = trim(text);
    if (!text.starts_with(k_sealed_prefix)) {
        throw bad_input("the payload is sealed in a way that this version does not know",
                        "update the runner to the launcher's version");
    }
    if (!key.bytes) {
        throw failure("the payload is sealed, and the runner has no KERNELPAD_KEY",
                      "give the repository that secret, and update its workflows with `kernelpad init --force`");
    }
    std::optional<std::string> bytes =
        unseal_bytes(*key.bytes, base64_decode(text.substr(k_sealed_prefix.size())).value_or(""));
    if (!bytes) {
        throw failure("the runner's KERNELPAD_KEY is not the launcher's, or the payload is damaged",
                      "where the launcher runs: printenv KERNELPAD_KEY | gh secret set KERNELPAD_KEY");
    }
    return *std::move(bytes);
}

}  // namespace kernelpad
