#pragma once

#include <string>
#include <vector>

#include "common/base/process.hpp"
#include "runner/sandbox/spec.hpp"

namespace kernelpad {

// Has the kernel hold one sandbox to its limits on memory and processes, as far as the runner may make control groups.
// They are made inside its own, or inside `parent` (of version 2) if that is given, and removed on destruction.
class ControlGroup {
public:
    // Tells the spec where the kernel counts the breaches.
    ControlGroup(const fs::path& parent, SandboxSpec& spec);
    ControlGroup(const ControlGroup&) = delete;
    ControlGroup& operator=(const ControlGroup&) = delete;
    ~ControlGroup();

    // The command then joins before it can start any other process.
    void wrap(Command& command) const;

private:
    // Empty if it cannot be had.
    [[nodiscard]] fs::path make_for(const std::string& controller, const fs::path& parent);

    std::string m_name;
    std::vector<fs::path> m_folders;
};

}  // namespace kernelpad
