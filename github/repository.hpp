#pragma once

#include <optional>
#include <string>
#include <vector>

#include "github/client.hpp"

// Each of these throws ApiError if GitHub refuses.
namespace kernelpad::github {

struct Repository {
    // If the repository was renamed, this is the new name.
    std::string full_name;
    std::string html_url;
    std::string default_branch;
    bool is_private = false;
    // This is the user's right, which their token may lack. It is empty if GitHub does not say.
    std::optional<bool> can_push;
};

struct Workflow {
    std::string name;
    // The state is active, deleted, disabled_fork, disabled_inactivity or disabled_manually.
    std::string state;
};

struct SelfHostedRunner {
    std::string name;
    bool is_online = false;
    bool is_busy = false;
    std::vector<std::string> labels;

    // Ignores case, as GitHub does.
    [[nodiscard]] bool has_label(std::string_view label) const;
};

Async<Repository> get_repository(Client& client);

// GitHub answers 404 for everything in a private repository that the token may not see. This tells whether that is the
// case, in which a 404 says nothing about a run. It throws no Error.
Async<bool> is_repository_hidden(Client& client);

// Remembers the answer under `cache`, so that asking again costs nothing while it has not changed.
Async<std::string> get_default_branch(Client& client, fs::path cache);

// Tells whether a branch or a tag has that name, with or without "refs/heads/" or "refs/tags/".
Async<bool> has_ref(Client& client, std::string name);

// Finds the workflow by its file name.
Async<Workflow> get_workflow(Client& client, std::string file);

// Returns true only if the token can see the repository, and that has no such workflow. It throws no ApiError.
Async<bool> is_workflow_missing(Client& client, std::string file);

// Lists the repository's own runners, without those of its organisation. The token needs admin rights.
Async<std::vector<SelfHostedRunner>> list_runners(Client& client);

}  // namespace kernelpad::github
