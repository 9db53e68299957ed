#pragma once

#include "common/job/sealed_payload.hpp"
#include "github/runs.hpp"
#include "launcher/launch/backend.hpp"

namespace kernelpad {

// Runs jobs as workflow runs. It serves kernelbot's workflows as well as ours.
class GitHubBackend : public Backend {
public:
    [[nodiscard]] virtual const github::Usage& usage() const = 0;
    // Takes the state of a run from a webhook.
    virtual void on_webhook(const github::Run& run) = 0;
};

// Takes the credentials and the proxy from the environment. Throws bad input if there is no repository or no token.
[[nodiscard]] github::ClientOptions github_options(const Settings& settings);

// The workflows run on `ref`, or else on the default branch.
[[nodiscard]] std::unique_ptr<GitHubBackend> make_github_backend(const Executor& executor,
                                                                 github::ClientOptions options,
                                                                 const std::optional<std::string>& ref,
                                                                 PayloadKey key = {});
[[nodiscard]] OpenBackend open_github_backend(const BackendSetup& setup);

}  // namespace kernelpad
