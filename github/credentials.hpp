#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/clock.hpp"
#include "common/base/environment.hpp"

namespace kernelpad::github {

struct AppKey {
    std::string app_id;
    // The private key, as PEM.
    std::string pem;
};

// An App, or tokens in the order they are tried, or nothing.
struct Credentials {
    std::optional<AppKey> app;
    std::vector<std::string> tokens;

    [[nodiscard]] bool empty() const { return !app && tokens.empty(); }
};

// GITHUB_APP_ID with GITHUB_APP_KEY_FILE; else GITHUB_TOKEN or GH_TOKEN, and GITHUB_TOKEN_BACKUP.
// Throws bad input for what is set but of no use. No message quotes a secret.
[[nodiscard]] Credentials credentials_from(const Environment& environment);

// What an App shows to be given a token. Good for a few minutes around `now`.
[[nodiscard]] std::string app_jwt(const AppKey& key, WallTime now);

}  // namespace kernelpad::github
