#include "runner/sandbox/layout.hpp"

#include <span>

#include <fmt/format.h>

namespace kernelpad {

std::span<const EmbeddedFile> preload_files();

std::vector<fs::path> shown_paths(const View& view, const std::vector<std::string>& writable) {
    std::vector<fs::path> paths(view.trees().begin(), view.trees().end());
    paths.insert(paths.end(), writable.begin(), writable.end());
    for (const auto& link : view.links()) {
        paths.push_back(link.first);
    }
    return paths;
}

std::set<fs::path> temporary_folders_holding(const std::vector<fs::path>& paths) {
    std::set<fs::path> folders;
    for (const fs::path& path : paths) {
        for (const fs::path temporary : {"/tmp", "/dev/shm"}) {
            if (is_within(path.parent_path(), temporary)) {
                folders.insert(temporary / *path.lexically_relative(temporary).begin());
            }
        }
    }
    return folders;
}

const EmbeddedFile& preload_library() {
    return preload_files().front();
}

std::string redirects_for(const Layout& layout, const std::vector<fs::path>& shown) {
    std::map<fs::path, fs::path> redirects = layout.writable;
    redirects.emplace("/tmp", layout.tmp);
    for (const fs::path& folder : temporary_folders_holding(shown)) {
        redirects.emplace(folder, folder);
    }
    std::string text;
    for (const auto& [seen, real] : redirects) {
        text += fmt::format("{}\n{}\n", seen.native(), real.native());
    }
    return text;
}

}  // namespace kernelpad
