#include "launcher/base/checkout.hpp"

#include <fmt/format.h>

#include "common/base/error.hpp"
#include "common/base/process.hpp"
#include "common/text/ascii.hpp"
#include "common/text/text.hpp"

namespace kernelpad {
namespace {

// "" if git is missing or fails.
std::string ask_git(const fs::path& folder, std::vector<std::string> arguments) {
    arguments.insert(arguments.begin(), {"git", "-C", folder.string()});
    const std::optional<ToolOutput> answer = run_tool({.argv = std::move(arguments)}, std::chrono::seconds(10));
    return answer && answer->exit_code == 0 ? std::string(trim(answer->out)) : "";
}

// From https://host/owner/name.git or git@host:owner/name. The rest of an address may hold a token.
std::string repo_of_origin(const fs::path& folder) {
    std::string address = ask_git(folder, {"config", "--get", "remote.origin.url"});
    address.erase(address.find_last_not_of('/') + 1);
    if (address.ends_with(".git")) {
        address.resize(address.size() - 4);
    }
    const std::size_t scheme = address.find("://");
    const std::size_t path = scheme == std::string::npos ? address.find(':') : address.find('/', scheme + 3);
    if (path == std::string::npos || address.starts_with("file:")) {
        return {};
    }
    const std::string repo = address.substr(path + 1);
    return contains(repo, "/") && is_alphanumeric(repo, "-_./") ? repo : "";
}

std::optional<Commit> head_of(const fs::path& folder) {
    const std::string answer = ask_git(folder, {"rev-parse", "HEAD", "--abbrev-ref", "HEAD"});
    const std::vector<std::string_view> lines = split_lines(answer);
    if (lines.size() != 2 || !is_commit_hash(lines[0])) {
        return std::nullopt;
    }
    Commit head{std::string(lines[0]), lines[1] == "HEAD" ? "" : std::string(lines[1]), repo_of_origin(folder)};
    // A workflow checks out a commit, and tells the branch in its variables.
    if (head.branch.empty() && get_env("GITHUB_SHA") == head.sha) {
        head.branch = get_env("GITHUB_HEAD_REF").value_or(get_env("GITHUB_REF_NAME").value_or(""));
    }
    return head;
}

}  // namespace

std::optional<Commit> find_commit(const fs::path& folder, const std::optional<std::string>& revision) {
    std::optional<Commit> head = head_of(folder);
    if (!revision) {
        return head;
    }
    std::string sha =
        ask_git(folder, {"rev-parse", "--verify", "--quiet", "--end-of-options", *revision + "^{commit}"});
    if (!is_commit_hash(sha)) {
        sha = to_lower(*revision);
    }
    if (!is_commit_hash(sha)) {
        throw bad_input(fmt::format("--commit '{}' is neither a hash nor a revision of the checkout", *revision),
                        "give the hash, as `git rev-parse HEAD` prints it");
    }
    return head && head->sha == sha ? *head : Commit{.sha = sha, .repo = head ? head->repo : ""};
}

}  // namespace kernelpad
