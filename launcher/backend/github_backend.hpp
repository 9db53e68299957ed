#pragma once

#include <memory>
#include <optional>
#include <string>

#include "github/runs.hpp"
#include "launcher/backend/backend.hpp"
#include "launcher/settings.hpp"

namespace kernelpad {

// With the proxy of the environment.
[[nodiscard]] http::ClientOptions network_options(const Settings& settings);

// With the credentials and the proxy of the environment. Throws bad input if there is no repository or no token.
[[nodiscard]] github::ClientOptions github_options(const Settings& settings);

// Runs jobs as workflow runs. It serves kernelbot's workflows as well as ours.
class GitHubBackend : public Backend {
public:
    [[nodiscard]] virtual github::Client& client() = 0;
    // What a webhook says of a run.
    virtual void take_news(const github::Run& run) = 0;
};

// On `ref`, or else the default branch.
[[nodiscard]] std::unique_ptr<GitHubBackend> make_github_backend(const Executor& executor,
                                                                 github::ClientOptions options,
                                                                 const std::optional<std::string>& ref);

}  // namespace kernelpad
