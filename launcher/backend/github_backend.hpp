#pragma once

#include <memory>
#include <optional>
#include <string>

#include "github/client.hpp"
#include "launcher/backend/backend.hpp"
#include "launcher/settings.hpp"

namespace kernelpad {

// With the credentials and the proxy of the environment. Throws bad input if there is no repository or no token.
[[nodiscard]] github::ClientOptions github_options(const Settings& settings);

// Runs jobs as workflow runs, on `ref` or else the default branch. It serves kernelbot's workflows as well as ours.
[[nodiscard]] std::unique_ptr<Backend> make_github_backend(const Executor& executor, github::ClientOptions options,
                                                           const std::optional<std::string>& ref);

}  // namespace kernelpad
