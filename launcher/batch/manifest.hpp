#pragma once

#include <string>
#include <vector>

#include "common/base/files.hpp"
#include "common/json/json.hpp"

namespace kernelpad {

// One line of a manifest.
struct ManifestEntry {
    // The location has the form "manifest.jsonl:12".
    std::string location;
    // The paths are as the manifest spells them.
    std::string task;
    std::string submission;
    // This is text, a number or null.
    json::value label;
    // Each is NAME=VALUE.
    std::vector<std::string> sizes;
};

struct Manifest {
    // Relative paths start here.
    fs::path folder;
    // There is at least one.
    std::vector<ManifestEntry> entries;
    std::vector<std::string> warnings;
};

// Reads JSON lines, or one JSON list. Throws bad input that names the line. It opens none of the files that are named.
[[nodiscard]] Manifest read_manifest(const fs::path& file);

}  // namespace kernelpad
