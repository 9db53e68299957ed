#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/clock.hpp"
#include "common/base/environment.hpp"

namespace kernelpad::github {

struct AppKey {
    std::string app_id;
    // The private key is in PEM format.
    std::string pem;
};

// Credentials are either an App's key, or tokens in the order they are tried.
struct Credentials {
    std::optional<AppKey> app;
    std::vector<std::string> tokens;

    [[nodiscard]] bool empty() const { return !app && tokens.empty(); }
};

// Reads GITHUB_APP_ID with GITHUB_APP_KEY_FILE, or else GITHUB_TOKEN or GH_TOKEN, and GITHUB_TOKEN_BACKUP. Throws bad
// input for a variable that is set but unusable. No message quotes a secret.
[[nodiscard]] Credentials credentials_from(const Environment& environment);

// Returns the JWT with which an App asks for a token. It is valid for a few minutes around `now`.
[[nodiscard]] std::string app_jwt(const AppKey& key, WallTime now);

}  // namespace kernelpad::github
