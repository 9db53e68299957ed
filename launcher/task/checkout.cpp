#include "launcher/task/checkout.hpp"

#include <fmt/format.h>

#include "common/base/environment.hpp"
#include "common/base/error.hpp"
#include "common/text/ascii.hpp"
#include "common/text/text.hpp"
#include "launcher/task/git.hpp"

namespace kernelpad {
namespace {

bool is_dirty(const fs::path& root, const std::vector<fs::path>& job_files) {
    // A checkout that git cannot examine is not known to be clean.
    if (git_output(root, {"status", "--porcelain", "--no-renames", "--untracked-files=no"}) != "") {
        return true;
    }
    std::vector<std::string> untracked{"ls-files", "--others", "--"};
    const std::size_t without_files = untracked.size();
    for (const fs::path& file : job_files) {
        std::error_code missing;
        if (const fs::path real = fs::canonical(file, missing); is_within(real, root)) {
            untracked.push_back(real);
        }
    }
    return untracked.size() > without_files && !git_output(root, untracked).value_or("").empty();
}

std::optional<Commit> head_of(const fs::path& folder, const std::vector<fs::path>& job_files) {
    const std::string answer = git_output(folder, {"rev-parse", "HEAD", "--abbrev-ref", "HEAD"}).value_or("");
    const std::vector<std::string_view> lines = split_lines(answer);
    if (lines.size() != 2 || !is_commit_hash(lines[0])) {
        return std::nullopt;
    }
    Commit head{std::string(lines[0]), lines[1] == "HEAD" ? "" : std::string(lines[1]), repo_of_origin(folder)};
    const std::optional<std::string> root = git_output(folder, {"rev-parse", "--show-toplevel"});
    head.is_dirty = root && is_dirty(*root, job_files);
    // A workflow checks out a commit, and tells the branch in its variables.
    if (head.branch.empty() && get_env("GITHUB_SHA") == head.sha) {
        head.branch = get_env("GITHUB_HEAD_REF").value_or(get_env("GITHUB_REF_NAME").value_or(""));
    }
    return head;
}

}  // namespace

std::optional<Commit> find_commit(const fs::path& folder, const std::optional<std::string>& revision,
                                  const std::vector<fs::path>& job_files) {
    std::optional<Commit> head = head_of(folder, job_files);
    if (!revision) {
        return head;
    }
    std::string sha = resolve_revision(folder, *revision);
    if (!is_commit_hash(sha)) {
        sha = to_lower(*revision);
    }
    if (!is_commit_hash(sha)) {
        throw bad_input(fmt::format("--commit '{}' is neither a hash nor a revision of the checkout", *revision),
                        "give the hash, as `git rev-parse HEAD` prints it");
    }
    return head && head->sha == sha ? *head : Commit{.sha = sha, .repo = head ? head->repo : ""};
}

fs::path find_checkout(const fs::path& folder) {
    const std::string root = git_output(folder, {"rev-parse", "--show-toplevel"}).value_or("");
    if (root.empty()) {
        throw bad_input(
            fmt::format("git finds no checkout that holds {}", fs::absolute(folder / ".").parent_path().string()),
            "`git status` in that folder says why");
    }
    return fs::canonical(root);
}

// Takes only owner/name from https://host/owner/name.git or git@host:owner/name, since the rest may hold a token.
std::string repo_of_origin(const fs::path& folder) {
    std::string address = git_output(folder, {"config", "--get", "remote.origin.url"}).value_or("");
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

}  // namespace kernelpad
