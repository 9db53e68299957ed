#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "common/base/embedded.hpp"
#include "runner/sandbox/view.hpp"

namespace kernelpad {

// What a command finds at a path that is not its own on the machine. bubblewrap mounts it there. At the other levels
// a preloaded library (preload/private_paths.cpp) redirects /tmp and the writable folders.
struct Layout {
    fs::path tmp;
    // By the path that the command uses.
    std::map<fs::path, fs::path> writable;
    std::map<fs::path, fs::path> read_only;
};

// All that keeps its own path: the view's trees and links, and the writable folders.
[[nodiscard]] std::vector<fs::path> shown_paths(const View& view, const std::vector<std::string>& writable);

// The entries of /tmp and /dev/shm that are, or hold, one of the paths.
[[nodiscard]] std::set<fs::path> temporary_folders_holding(const std::vector<fs::path>& paths);

[[nodiscard]] const EmbeddedFile& preload_library();
// That library's KERNELPAD_REDIRECTS.
[[nodiscard]] std::string redirects_for(const Layout& layout, const std::vector<fs::path>& shown);

}  // namespace kernelpad
