#pragma once

#include "common/job/sealed_payload.hpp"
#include "github/runs.hpp"
#include "launcher/launch/backend.hpp"

namespace kernelpad {

// Runs jobs as workflow runs. It serves kernelbot's workflows as well as ours.
class GitHubBackend : public Backend {
public:
    [[nodiscard]] virtual const github::Usage& usage() const = 0;
    // What a webhook says of a run.
    virtual void take_news(const github::Run& run) = 0;
};

// With the credentials and the proxy of the environment. Throws bad input if there is no repository or no token.
[[nodiscard]] github::ClientOptions github_options(const Settings& settings);

// On `ref`, or else the default branch.
[[nodiscard]] std::unique_ptr<GitHubBackend> make_github_backend(const Executor& executor,
                                                                 github::ClientOptions options,
                                                                 const std::optional<std::string>& ref,
                                                                 PayloadKey key = {});
[[nodiscard]] OpenBackend open_github_backend(const BackendSetup& setup);

}  // namespace kernelpad
