#pragma once

#include "common/base/files.hpp"

namespace kernelpad {

// Holds all temporary files of one job. Creating one removes those that killed runners left behind.
class JobFolder {
public:
    // A steady name is the first free one of a series, so one job after another gets the same.
    enum class Name { random, steady };

    explicit JobFolder(const fs::path& parent = fs::temp_directory_path(), Name name = Name::random);
    JobFolder(const JobFolder&) = delete;
    JobFolder& operator=(const JobFolder&) = delete;
    ~JobFolder() { remove_tree(m_path); }

    // Free of symlinks.
    [[nodiscard]] const fs::path& path() const { return m_path; }

private:
    Descriptor m_lock;
    fs::path m_path;
};

}  // namespace kernelpad
