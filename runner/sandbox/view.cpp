#include "runner/sandbox/view.hpp"

#include <algorithm>
#include <array>

#include "common/text/text.hpp"
#include "runner/system/kernel_files.hpp"

namespace kernelpad {
namespace {

constexpr std::array k_system_trees{"/usr",    "/bin",   "/sbin", "/lib",      "/lib32",
                                    "/libx32", "/lib64", "/sys",  "/nix/store"};
// An entry of /etc or /opt is shown if its name starts with one of these.
constexpr std::array k_etc_names{"ld.so.",     "alternatives",   "passwd",      "group",    "nsswitch.conf",
                                 "localtime",  "os-release",     "protocols",   "services", "python",
                                 "mime.types", "debian_version", "lsb-release", "OpenCL",   "nccl.conf"};
constexpr std::array k_opt_names{"rocm", "amdgpu", "nvidia"};
constexpr std::array k_prefix_folders{"bin", "lib", "lib64", "libexec", "include", "pyvenv.cfg"};

// Returns an empty path if the path is relative or leads nowhere.
fs::path real_path(const fs::path& path) {
    std::error_code missing;
    return path.is_absolute() ? fs::canonical(path, missing) : fs::path();
}

std::vector<fs::path> entries_of(const fs::path& folder) {
    std::error_code unreadable;
    return {fs::directory_iterator(folder, unreadable), fs::directory_iterator()};
}

}  // namespace

View::View(const std::vector<fs::path>& secrets) {
    for (const fs::path& secret : secrets) {
        std::error_code unreachable;
        m_secrets.push_back(fs::weakly_canonical(fs::absolute(secret), unreachable));
    }
}

void View::add_system() {
    for (const char* tree : k_system_trees) {
        add_around_secrets(tree);
    }
    const auto add_named = [this](const fs::path& folder, const auto& starts) {
        for (const fs::path& entry : entries_of(folder)) {
            const std::string name = entry.filename();
            if (std::ranges::any_of(starts, [&](const char* start) { return name.starts_with(start); })) {
                add_around_secrets(entry);
            }
        }
    };
    add_named("/etc", k_etc_names);
    add_named("/opt", k_opt_names);
    for (const fs::path& file : entries_of("/etc/ld.so.conf.d")) {
        const std::string library_folders = read_kernel_file(file);
        for (const std::string_view folder : split_lines(library_folders)) {
            add(trim(folder));
        }
    }
}

void View::add(const fs::path& path) {
    const fs::path real = real_path(path);
    if (real.empty() || holds_secret(real)) {
        return;
    }
    note_links(path);
    add_tree(real);
}

void View::add_around_secrets(const fs::path& path) {
    const fs::path real = real_path(path);
    if (!holds_secret(real)) {
        add(path);
        return;
    }
    if (std::ranges::find(m_secrets, real) != m_secrets.end()) {
        return;
    }
    note_links(path);
    for (const fs::path& entry : entries_of(real)) {
        if (fs::is_symlink(entry)) {
            note_links(entry);
        } else {
            add_around_secrets(entry);
        }
    }
}

void View::add_prefix(const fs::path& prefix) {
    // ~/.local keeps keyrings and histories beside its programs.
    if (prefix.filename() != ".local" && !holds_secret(real_path(prefix))) {
        add(prefix);
        return;
    }
    for (const char* folder : k_prefix_folders) {
        add(prefix / folder);
    }
}

void View::add_program(const fs::path& program) {
    for (const fs::path& path : std::set{program, real_path(program)}) {
        if (path.parent_path().filename() == "bin") {
            add_prefix(path.parent_path().parent_path());
        }
    }
    add(program);
}

void View::add_all(const View& other) {
    for (const fs::path& tree : other.m_trees) {
        if (!holds_secret(tree)) {
            add_tree(tree);
        }
    }
    m_links.insert(other.m_links.begin(), other.m_links.end());
}

bool View::shows(const fs::path& path) const {
    return covers(real_path(path));
}

std::map<fs::path, fs::path> View::links() const {
    std::map<fs::path, fs::path> outside = m_links;
    std::erase_if(outside, [this](const auto& link) { return covers(link.first); });
    return outside;
}

bool View::holds_secret(const fs::path& real) const {
    return std::ranges::any_of(m_secrets, [&](const fs::path& secret) { return is_within(secret, real); });
}

bool View::covers(const fs::path& real) const {
    return std::ranges::any_of(m_trees, [&](const fs::path& tree) { return is_within(real, tree); });
}

void View::add_tree(const fs::path& real) {
    if (!covers(real)) {
        std::erase_if(m_trees, [&](const fs::path& tree) { return is_within(tree, real); });
        m_trees.insert(real);
    }
}

void View::note_links(const fs::path& path) {
    fs::path walked;
    for (const fs::path& part : path) {
        const fs::path next = walked / part;
        std::error_code no_link;
        const fs::path target = fs::read_symlink(next, no_link);
        if (!no_link && m_links.emplace(next, target).second) {
            note_links(walked / target);
        }
        walked = no_link && part != "." && part != ".." ? next : real_path(next);
        if (walked.empty()) {
            return;
        }
    }
}

}  // namespace kernelpad
