#include "launcher/task/revision_tree.hpp"

#include <deque>

#include <fmt/core.h>

#include "common/base/error.hpp"
#include "common/base/limits.hpp"
#include "common/text/text.hpp"
#include "launcher/task/checkout.hpp"
#include "launcher/task/git.hpp"

namespace kernelpad {
namespace {

constexpr std::string_view k_folder_mode = "040000";
constexpr std::string_view k_link_mode = "120000";
constexpr std::string_view k_submodule_mode = "160000";
// Linux follows no more symlinks than this in one path.
constexpr int k_max_links_in_path = 40;

}  // namespace

RevisionTree::RevisionTree(fs::path checkout, const std::string& revision)
    : m_checkout(std::move(checkout)),
      m_commit{.sha = resolve_revision(m_checkout, revision), .repo = repo_of_origin(m_checkout)} {
    if (!is_commit_hash(m_commit.sha)) {
        throw bad_input(fmt::format("'{}' is no revision of the checkout {}", revision, m_checkout.string()),
                        "a shallow clone must fetch it first");
    }
    create_folders(folder());
    list_files({}, m_commit.sha);
}

fs::path RevisionTree::relative_path(const fs::path& file) const {
    const fs::path parent = fs::weakly_canonical(fs::absolute(file).parent_path());
    fs::path within = (parent / file.filename()).lexically_relative(m_checkout);
    if (*within.begin() == "..") {
        throw bad_input(fmt::format("{} is outside the checkout {}", file.string(), m_checkout.string()));
    }
    return within;
}

fs::path RevisionTree::write(const fs::path& file) {
    if (const std::optional<fs::path> real = resolve(file); real && !fs::exists(folder() / *real)) {
        const Entry& entry = m_folders.at(real->parent_path()).at(real->filename());
        const fs::path in_module = entry.module.empty() ? *real : real->lexically_relative(entry.module);
        // The filters are those of a checkout, such as Git LFS and the conversion of line ends.
        save_git_output(m_checkout / entry.module,
                        {"cat-file", "--filters", "--path=" + in_module.string(), entry.hash}, folder() / *real,
                        fmt::format("write {} of {}", real->string(), m_commit.sha));
    }
    return folder() / file;
}

std::vector<fs::path> RevisionTree::names_in(const fs::path& path) {
    std::vector<fs::path> names;
    if (const std::optional<fs::path> real = resolve(path)) {
        for (const auto& entry : m_folders[*real]) {
            names.emplace_back(entry.first);
        }
    }
    return names;
}

std::set<fs::path> RevisionTree::find_files(const fs::path& path,
                                            const std::function<bool(const fs::path&)>& is_wanted) {
    std::set<fs::path> files;
    std::set<fs::path> visited;
    for (std::deque<fs::path> left{""}; !left.empty(); left.pop_front()) {
        std::optional<fs::path> real;
        try {
            real = resolve(path / left.front());
        } catch (const Error&) {
            // A submodule or symlink that cannot be read matters only once a task needs it.
            continue;
        }
        if (!real || !visited.insert(*real).second) {
            continue;
        }
        for (const auto& [name, entry] : m_folders[*real]) {
            const bool may_be_folder =
                entry.mode == k_folder_mode || entry.mode == k_link_mode || entry.mode == k_submodule_mode;
            if (is_wanted(name)) {
                files.insert(left.front() / name);
            } else if (may_be_folder && !name.starts_with('.')) {
                left.push_back(left.front() / name);
            }
        }
    }
    return files;
}

bool RevisionTree::differs_at(const fs::path& path) const {
    return !git_output(m_checkout, {"diff", "--name-only", "--no-renames", m_commit.sha, "--", path.string()})
                .value_or("")
                .empty();
}

std::vector<fs::path> RevisionTree::deleted_files() const {
    std::vector<fs::path> files;
    for (const auto& [module, sha] : m_modules) {
        const std::string names = long_git_output(
            module, {"diff", "--name-only", "--no-renames", "--diff-filter=D", "-z", sha, "--"}, "compare with " + sha);
        for (const std::string_view name : split(names, '\0')) {
            if (std::error_code missing; !name.empty() && !fs::exists(m_checkout / module / name, missing)) {
                files.push_back(module / name);
            }
        }
    }
    return files;
}

std::optional<fs::path> RevisionTree::resolve(const fs::path& path) {
    int links_left = k_max_links_in_path;
    return resolve({}, path, links_left);
}

std::optional<fs::path> RevisionTree::resolve(fs::path start, const fs::path& path, int& links_left) {
    std::optional<fs::path> real = std::move(start);
    for (auto part = path.begin(); real && part != path.end(); ++part) {
        if (part->empty() || *part == ".") {
            continue;
        }
        if (*part == "..") {
            real = real->empty() ? std::nullopt : std::optional(real->parent_path());
            continue;
        }
        const std::map<std::string, Entry>& entries = m_folders[*real];
        const auto found = entries.find(*part);
        if (found == entries.end()) {
            return std::nullopt;
        }
        const Entry& entry = found->second;
        if (entry.mode == k_link_mode) {
            const fs::path target = write_link(*real / *part, entry);
            real = --links_left < 0 ? std::nullopt : resolve(*real, target, links_left);
            continue;
        }
        *real /= *part;
        if (entry.mode == k_submodule_mode) {
            enter_submodule(*real, entry);
        }
        if (entry.mode == k_submodule_mode || entry.mode == k_folder_mode) {
            create_folders(folder() / *real);
        }
    }
    return real;
}

// Returns the target of the symlink.
fs::path RevisionTree::write_link(const fs::path& path, const Entry& entry) {
    const fs::path link = folder() / path;
    if (!fs::is_symlink(link)) {
        const fs::path target = long_git_output(entry.module, {"cat-file", "blob", entry.hash},
                                                fmt::format("read {} of {}", path.string(), m_commit.sha));
        // An absolute symlink into the checkout would lead to the working tree's file instead of the revision's.
        const bool leads_inside = is_within(target, m_checkout);
        fs::create_symlink(leads_inside ? target.lexically_relative((m_checkout / path).parent_path()) : target, link);
    }
    return fs::read_symlink(link);
}

// A submodule that is not checked out counts as empty.
void RevisionTree::enter_submodule(const fs::path& path, const Entry& entry) {
    if (m_modules.contains(path) || !fs::exists(m_checkout / path / ".git")) {
        return;
    }
    if (resolve_revision(m_checkout / path, entry.hash) != entry.hash) {
        throw bad_input(fmt::format("the submodule {} lacks the commit that the revision names", path.string()),
                        "fetch it there");
    }
    list_files(path, entry.hash);
}

void RevisionTree::list_files(const fs::path& module, const std::string& sha) {
    const std::string lines = long_git_output(module, {"ls-tree", "-r", "-t", "-z", sha}, "list the files of " + sha);
    // Each line is "MODE TYPE HASH", a tab and the path.
    for (const std::string_view line : split(lines, '\0')) {
        if (const std::size_t tab = line.find('\t'); tab != std::string_view::npos) {
            const std::vector<std::string_view> words = split(line.substr(0, tab), ' ');
            const fs::path path = module / line.substr(tab + 1);
            m_folders[path.parent_path()][path.filename()] = {std::string(words.at(0)), std::string(words.at(2)),
                                                              module};
        }
    }
    m_modules[module] = sha;
}

std::string RevisionTree::long_git_output(const fs::path& module, std::vector<std::string> arguments,
                                          std::string_view action) const {
    const fs::path file = m_temporary.path() / "output";
    save_git_output(m_checkout / module, std::move(arguments), file, action);
    return read_file(file, k_gib);
}

}  // namespace kernelpad
