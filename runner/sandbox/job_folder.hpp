#pragma once

#include "common/base/files.hpp"

namespace kernelpad {

// Holds all temporary files of one job. Creating one removes those that killed runners left behind.
class JobFolder {
public:
    // A numbered name has the lowest free number, so that one job after another gets the same path.
    enum class Name { random, numbered };

    explicit JobFolder(const fs::path& parent = fs::temp_directory_path(), Name name = Name::random);
    JobFolder(const JobFolder&) = delete;
    JobFolder& operator=(const JobFolder&) = delete;
    ~JobFolder() { remove_tree(m_path); }

    // The path contains no symlink.
    [[nodiscard]] const fs::path& path() const { return m_path; }

private:
    Descriptor m_lock;
    fs::path m_path;
};

}  // namespace kernelpad
