#include "launcher/task/git.hpp"

#include <array>

#include <fmt/core.h>

#include "common/base/error.hpp"
#include "common/base/process.hpp"
#include "common/text/text.hpp"

namespace kernelpad {
namespace {

// Git sets these for its hooks. They describe one repository, and override the folder that git is asked in.
constexpr std::array k_repository_variables{
    "GIT_DIR",    "GIT_WORK_TREE",        "GIT_IMPLICIT_WORK_TREE",           "GIT_COMMON_DIR", "GIT_INDEX_FILE",
    "GIT_PREFIX", "GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_GRAFT_FILE", "GIT_SHALLOW_FILE",
};

// A working tree may have no .git of its own, so that only GIT_DIR and GIT_WORK_TREE together lead to its repository.
bool belongs_to_work_tree(const fs::path& folder, const fs::path& work_tree) {
    std::error_code unreadable;
    fs::path above = fs::canonical(folder / ".", unreadable);
    while (above != work_tree && above.has_relative_path() && !fs::exists(above / ".git", unreadable)) {
        above = above.parent_path();
    }
    return above == work_tree;
}

Command git_command(const fs::path& folder, std::vector<std::string> arguments) {
    Environment environment = current_environment();
    for (const char* name : k_repository_variables) {
        environment.erase(name);
    }
    std::erase_if(environment, [](const auto& variable) { return variable.first.ends_with("_PATHSPECS"); });
    const std::optional<std::string> repository = get_env("GIT_DIR");
    if (const std::optional<std::string> work_tree = get_env("GIT_WORK_TREE"); repository && work_tree) {
        if (const fs::path top = fs::weakly_canonical(fs::absolute(*work_tree)); belongs_to_work_tree(folder, top)) {
            environment["GIT_DIR"] = fs::absolute(*repository);
            environment["GIT_WORK_TREE"] = top;
        }
    }
    arguments.insert(arguments.begin(), {"git", "--literal-pathspecs", "--no-optional-locks", "-C", folder.string()});
    return {.argv = std::move(arguments), .environment = std::move(environment)};
}

}  // namespace

std::optional<std::string> git_output(const fs::path& folder, std::vector<std::string> arguments) {
    const std::optional<ToolOutput> answer =
        run_tool(git_command(folder, std::move(arguments)), std::chrono::minutes(1));
    return answer && answer->exit_code == 0 ? std::optional(std::string(trim(answer->out))) : std::nullopt;
}

void save_git_output(const fs::path& folder, std::vector<std::string> arguments, const fs::path& file,
                     std::string_view action) {
    Command command = git_command(folder, std::move(arguments));
    command.argv.insert(command.argv.begin(), {"/bin/sh", "-c", R"(exec "$@" > "$0")", file.string()});
    // The limit is long because git may have to download the file.
    const std::optional<ToolOutput> done = run_tool(std::move(command), std::chrono::minutes(10));
    if (!done || done->exit_code != 0) {
        remove_tree(file);
        throw failure(fmt::format("git cannot {}: {}", action, done ? trim(done->err) : ""));
    }
}

std::string resolve_revision(const fs::path& folder, const std::string& revision) {
    return git_output(folder, {"rev-parse", "--verify", "--quiet", "--end-of-options", revision + "^{commit}"})
        .value_or("");
}

}  // namespace kernelpad
