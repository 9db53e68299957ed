#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "common/base/files.hpp"
#include "launcher/launch/backend.hpp"

namespace kernelpad {

// A run, as a person names it.
struct RunAddress {
    RunId id = 0;
    // What a URL on GitHub says: its host, and owner/name.
    std::optional<std::string> host;
    std::optional<std::string> repo;
    // What a file:// URL says: the folder that holds the local runs.
    std::optional<fs::path> local_root;
};

// An id, the URL of a run or of anything under it, or the file:// URL of a local run or of one of its zips.
[[nodiscard]] std::optional<RunAddress> parse_run_address(std::string_view text);

}  // namespace kernelpad
