#pragma once

#include <string>

#include "runner/toolchain/build.hpp"

namespace kernelpad {

// Keeps the files that a Python job's pre-compile step left, for a later job with the same sources. That step saw no
// secret seed. An entry is used only while every path outside the job that the step looked up is unchanged, because
// build tools go by times of modification and overlook a header that was replaced by an older one.
class PrecompileCache {
public:
    PrecompileCache(const BuildContext& context, const PythonInstall& python, const HarnessProgram& program);

    // Fills a folder that is laid out as a box, and returns whether the cache had the files.
    [[nodiscard]] bool restore(const fs::path& start) const;
    // The job does not depend on the files being kept, so this throws nothing.
    void store(const fs::path& start, Inputs inputs) const;

    // Whether an earlier job found the step slow, but could not store its files because it had not logged its lookups.
    [[nodiscard]] bool is_known_to_be_slow() const;
    void note_as_slow() const;

private:
    ObjectCache m_cache;
    std::string m_key;
    fs::path m_archive;
};

}  // namespace kernelpad
