#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/embedded.hpp"
#include "common/base/enum_names.hpp"
#include "common/base/files.hpp"

namespace kernelpad {

// Returns the workflows and their actions, with paths relative to a repository's root.
[[nodiscard]] std::span<const EmbeddedFile> workflow_files();

// This file holds OWNER/REPO@REF, from which the set-up action fetches kernelpad if a machine does not have it.
inline constexpr std::string_view k_source_pin_file = ".github/actions/kernelpad/source.txt";

enum class FileOutcome { created, unchanged, replaced, kept };

template <>
struct EnumNames<FileOutcome> {
    static constexpr std::string_view noun = "outcome";
    static constexpr std::array names{"created", "unchanged", "replaced", "kept"};
};

struct InstalledFile {
    std::string name;
    FileOutcome outcome = FileOutcome::created;
};

struct InstallOptions {
    // The source has the form OWNER/REPO@REF. If it is absent, an earlier one is kept.
    std::optional<std::string> source;
    // Without this, a file that differs from ours is kept.
    bool replace_changed = false;
};

// Throws bad input, before it writes anything, if the source is malformed or something is in a file's way.
[[nodiscard]] std::vector<InstalledFile> install_workflows(const fs::path& repository, const InstallOptions& options);

}  // namespace kernelpad
