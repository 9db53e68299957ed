#pragma once

#include <string>
#include <vector>

#include "common/base/files.hpp"

namespace kernelpad {

struct ZipMember {
    std::string name;
    fs::path source;
};

// Lists the regular files under `folder` by their relative names, sorted. Symlinks are left out.
[[nodiscard]] std::vector<ZipMember> members_under(const fs::path& folder);

// Streams from disk to disk. `members` must not be empty.
void write_zip(const fs::path& destination, const std::vector<ZipMember>& members);

}  // namespace kernelpad
