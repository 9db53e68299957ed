#pragma once

#include <optional>
#include <string>
#include <string_view>

// GitHub's runner writes a job's inputs to its diagnostic log. So the payload is sealed to a key that the launcher has
// in its environment, and the runner as a repository secret.
//
// The form is "kernelpad-sealed:1:<base64 of seal_bytes()>". No message quotes the key.
namespace kernelpad {

inline constexpr const char* k_key_variable = "KERNELPAD_KEY";
// This shell command sets the key for both the launcher and the repository.
inline constexpr const char* k_key_command =
    "export KERNELPAD_KEY=$(openssl rand -hex 32) && printenv KERNELPAD_KEY | gh secret set KERNELPAD_KEY";

struct PayloadKey {
    std::optional<std::string> bytes;
    // The variable is "none": its owner accepts that a seed travels unsealed.
    bool is_waived = false;
};

// Parses the value of KERNELPAD_KEY. Throws bad input.
[[nodiscard]] PayloadKey parse_payload_key(const std::optional<std::string>& value);

// `bytes` is a payload before its base64, or a blob's reference.
[[nodiscard]] std::string seal_payload(std::string_view key, std::string bytes);

[[nodiscard]] bool is_sealed_payload(std::string_view text);
// Throws if the key is missing or wrong.
[[nodiscard]] std::string open_payload(const PayloadKey& key, std::string_view text);

}  // namespace kernelpad
