#include "github/credentials.hpp"

#include <algorithm>
#include <memory>

#include <fmt/format.h>
#include <openssl/evp.h>
#include <openssl/pem.h>

#include "common/base/encoding.hpp"
#include "common/base/files.hpp"
#include "common/base/limits.hpp"
#include "common/json/json.hpp"
#include "common/text/text.hpp"

namespace kernelpad::github {
namespace {

std::string variable(const Environment& environment, const std::string& name) {
    const auto found = environment.find(name);
    return found == environment.end() ? "" : std::string(trim(found->second));
}

std::string sign_rs256(const std::string& pem, std::string_view message) {
    const std::unique_ptr<BIO, decltype(&BIO_free)> input(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())),
                                                          BIO_free);
    // Without this callback OpenSSL would ask the terminal for the password of an encrypted key.
    const auto no_password = [](char*, int, int, void*) { return -1; };
    const std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> key(
        PEM_read_bio_PrivateKey(input.get(), nullptr, no_password, nullptr), EVP_PKEY_free);
    if (!key || EVP_PKEY_get_base_id(key.get()) != EVP_PKEY_RSA) {
        throw bad_input("GITHUB_APP_KEY_FILE holds no unencrypted RSA private key",
                        "use the .pem file from the App's settings page");
    }

    const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
    std::string signature(EVP_PKEY_get_size(key.get()), '\0');
    std::size_t length = signature.size();
    if (EVP_DigestSignInit(context.get(), nullptr, EVP_sha256(), nullptr, key.get()) != 1 ||
        EVP_DigestSign(context.get(), reinterpret_cast<unsigned char*>(signature.data()), &length,
                       reinterpret_cast<const unsigned char*>(message.data()), message.size()) != 1) {
        throw failure("OpenSSL could not sign with the App's key");
    }
    signature.resize(length);
    return signature;
}

AppKey read_app_key(const std::string& app_id, const std::string& key_file) {
    if (app_id.empty() || key_file.empty()) {
        throw bad_input("GITHUB_APP_ID and GITHUB_APP_KEY_FILE go together, but only one is set");
    }
    // The error below would quote the "path".
    if (contains(key_file, "PRIVATE KEY")) {
        throw bad_input("GITHUB_APP_KEY_FILE holds a key", "it must hold the path of the key's file");
    }
    AppKey key{.app_id = app_id, .pem = read_file(key_file, k_mib)};
    // Signing once shows now, and not at the first request, whether the file holds a key.
    sign_rs256(key.pem, {});
    return key;
}

}  // namespace

Credentials credentials_from(const Environment& environment) {
    const std::string app_id = variable(environment, "GITHUB_APP_ID");
    const std::string key_file = variable(environment, "GITHUB_APP_KEY_FILE");
    if (!app_id.empty() || !key_file.empty()) {
        return {.app = read_app_key(app_id, key_file)};
    }

    Credentials credentials;
    const char* first = variable(environment, "GITHUB_TOKEN").empty() ? "GH_TOKEN" : "GITHUB_TOKEN";
    for (const char* name : {first, "GITHUB_TOKEN_BACKUP"}) {
        const std::string token = variable(environment, name);
        if (std::ranges::any_of(token, [](unsigned char byte) { return byte <= ' ' || byte > '~'; })) {
            throw bad_input(fmt::format("{} holds white space or other characters that no token has", name));
        }
        if (!token.empty() && std::ranges::count(credentials.tokens, token) == 0) {
            credentials.tokens.push_back(token);
        }
    }
    return credentials;
}

std::string app_jwt(const AppKey& key, WallTime now) {
    // GitHub allows ten minutes. The margins are for a clock that is off.
    const std::int64_t seconds = std::chrono::system_clock::to_time_t(now);
    const json::object claims{{"iat", seconds - 60}, {"exp", seconds + 8 * 60}, {"iss", key.app_id}};
    const std::string body =
        base64url_encode(R"({"alg":"RS256","typ":"JWT"})") + "." + base64url_encode(write_json(claims));
    return body + "." + base64url_encode(sign_rs256(key.pem, body));
}

}  // namespace kernelpad::github
