#pragma once

#include "common/base/files.hpp"

namespace kernelpad {

// Holds all temporary files of one job. Creating one removes those that killed runners left behind.
class JobFolder {
public:
    explicit JobFolder(const fs::path& parent = fs::temp_directory_path());

    // Free of symlinks.
    [[nodiscard]] const fs::path& path() const { return m_folder.path(); }

private:
    Descriptor m_lock;
    TempDir m_folder;
};

}  // namespace kernelpad
