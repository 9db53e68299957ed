#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "common/base/embedded.hpp"
#include "runner/sandbox/view.hpp"

namespace kernelpad {

// Lists the folders that a command sees under another path than their real one. bubblewrap mounts them there. At the
// other levels a preloaded library (preload/private_paths.cpp) redirects /tmp and the writable folders.
struct Layout {
    fs::path tmp;
    // These map the path that the command uses to the real one.
    std::map<fs::path, fs::path> writable;
    std::map<fs::path, fs::path> read_only;
    // The folder of a DeviceGate, if the GPU's device files go behind one.
    fs::path gate;
};

// Returns all that the command sees under its real path: the view's trees and links, and the writable folders.
[[nodiscard]] std::vector<fs::path> shown_paths(const View& view, const std::vector<std::string>& writable);

// Returns the entries of /tmp and /dev/shm that are, or hold, one of the paths.
[[nodiscard]] std::set<fs::path> temporary_folders_holding(const std::vector<fs::path>& paths);

[[nodiscard]] const EmbeddedFile& preload_library();
// Returns the value of KERNELPAD_REDIRECTS, which that library reads.
[[nodiscard]] std::string redirects_for(const Layout& layout, const std::vector<fs::path>& shown);

}  // namespace kernelpad
