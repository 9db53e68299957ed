#pragma once

#include <string>

#include "runner/toolchain/build.hpp"

namespace kernelpad {

// What the pre-compile step of the very same job left, in the machine's cache. That step saw no secret seed. It runs
// again on top of it, so the build tools still decide what is fresh.
class Prebuilt {
public:
    Prebuilt(const BuildContext& context, const PythonInstall& python, const HarnessProgram& program);

    // Into a folder that is laid out as a box. Whether there was anything.
    [[nodiscard]] bool restore(const fs::path& start) const;
    // Whether it is kept is no matter to this job, so it throws nothing.
    void store(const fs::path& start) const;

private:
    ObjectCache m_cache;
    std::string m_key;
    fs::path m_archive;
};

}  // namespace kernelpad
