#include "launcher/task/checkout.hpp"

#include <fmt/format.h>

#include "common/base/error.hpp"
#include "common/base/process.hpp"
#include "common/text/ascii.hpp"
#include "common/text/text.hpp"

namespace kernelpad {
namespace {

// Returns "" if git is missing or fails.
std::string git_output(const fs::path& folder, std::vector<std::string> arguments) {
    arguments.insert(arguments.begin(), {"git", "-C", folder.string()});
    const std::optional<ToolOutput> answer = run_tool({.argv = std::move(arguments)}, std::chrono::seconds(10));
    return answer && answer->exit_code == 0 ? std::string(trim(answer->out)) : "";
}

// Takes only owner/name from https://host/owner/name.git or git@host:owner/name, since the rest may hold a token.
std::string repo_of_origin(const fs::path& folder) {
    std::string address = git_output(folder, {"config", "--get", "remote.origin.url"});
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
    const std::string answer = git_output(folder, {"rev-parse", "HEAD", "--abbrev-ref", "HEAD"});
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

std::string resolve_revision(const fs::path& folder, const std::string& revision) {
    return git_output(folder, {"rev-parse", "--verify", "--quiet", "--end-of-options", revision + "^{commit}"});
}

}  // namespace

std::optional<Commit> find_commit(const fs::path& folder, const std::optional<std::string>& revision) {
    std::optional<Commit> head = head_of(folder);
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
    const std::string root = git_output(folder, {"rev-parse", "--show-toplevel"});
    if (root.empty()) {
        throw bad_input(
            fmt::format("git finds no checkout that holds {}", fs::absolute(folder / ".").parent_path().string()),
            "`git status` in that folder says why");
    }
    return fs::canonical(root);
}

RevisionTree::RevisionTree(fs::path checkout, const std::string& revision)
    : m_checkout(std::move(checkout)),
      m_commit{.sha = resolve_revision(m_checkout, revision), .repo = repo_of_origin(m_checkout)} {
    if (!is_commit_hash(m_commit.sha)) {
        throw bad_input(fmt::format("'{}' is no revision of the checkout {}", revision, m_checkout.string()),
                        "a shallow clone must fetch it first");
    }
    write_files({}, m_commit.sha);
    retarget_absolute_links();
}

void RevisionTree::write_files(const fs::path& module, const std::string& sha) {
    const fs::path repository = m_checkout / module;
    // The files go through a temporary index, since `git archive` leaves out and rewrites files by their attributes.
    Environment environment = current_environment();
    environment["GIT_INDEX_FILE"] = m_temporary.path() / ("index-" + sha);
    const std::vector<std::vector<std::string>> steps{
        {"read-tree", sha}, {"checkout-index", "--all", "--prefix=" + (folder() / module / "").string()}};
    for (std::vector<std::string> argv : steps) {
        argv.insert(argv.begin(), {"git", "-C", repository.string(), "-c", "core.splitIndex=false", "-c",
                                   "core.sparseCheckout=false"});
        const std::optional<ToolOutput> done =
            run_tool({.argv = argv, .environment = environment}, std::chrono::minutes(10));
        if (!done || done->exit_code != 0) {
            throw failure(fmt::format("git cannot write the files of {}: {}", sha, done ? trim(done->err) : ""));
        }
    }
    // Each entry is "MODE TYPE HASH", a tab and the path.
    const std::string folders = git_output(repository, {"ls-tree", "-r", "-d", "-z", sha});
    for (const std::string_view entry : split(folders, '\0')) {
        constexpr std::string_view submodule = "160000 commit ";
        if (!entry.starts_with(submodule)) {
            continue;
        }
        const std::size_t tab = entry.find('\t');
        const std::string commit(entry.substr(submodule.size(), tab - submodule.size()));
        const fs::path inner = module / entry.substr(tab + 1);
        if (resolve_revision(m_checkout / inner, commit) == commit) {
            write_files(inner, commit);
        } else if (fs::exists(m_checkout / inner / ".git")) {
            m_missing_modules.push_back(inner);
        }
    }
}

// An absolute symlink into the checkout would lead to the working tree's file instead of the revision's.
void RevisionTree::retarget_absolute_links() const {
    std::error_code empty;
    for (const fs::directory_entry& entry : std::vector(fs::recursive_directory_iterator(folder(), empty), {})) {
        if (const fs::path target = entry.is_symlink() ? fs::read_symlink(entry) : ""; is_within(target, m_checkout)) {
            fs::remove(entry);
            fs::create_symlink(folder() / target.lexically_relative(m_checkout), entry);
        }
    }
}

bool RevisionTree::differs_at(const fs::path& path) const {
    return !git_output(m_checkout, {"diff", "--name-only", m_commit.sha, "--", path.string()}).empty();
}

fs::path RevisionTree::path_in_revision(const fs::path& file) const {
    const fs::path parent = fs::weakly_canonical(fs::absolute(file).parent_path());
    const fs::path within = (parent / file.filename()).lexically_relative(m_checkout);
    if (*within.begin() == "..") {
        throw bad_input(fmt::format("{} is outside the checkout {}", file.string(), m_checkout.string()));
    }
    for (const fs::path& module : m_missing_modules) {
        if (is_within(within, module)) {
            throw bad_input(fmt::format("the submodule {} lacks the commit that the revision names", module.string()),
                            "fetch it there");
        }
    }
    return folder() / within;
}

}  // namespace kernelpad
