#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/error.hpp"
#include "common/base/process.hpp"
#include "runner/sandbox/spec.hpp"

namespace kernelpad {

// Makes a delegated group of version 2 ready to hold sandboxes, and tries it. Returns why it cannot be used, if so.
[[nodiscard]] std::optional<Error> prepare_delegated_group(const fs::path& parent, const SandboxLimits& limits);

// Has the kernel enforce one sandbox's limits on memory and processes, as far as the runner may make control groups.
// The groups are made inside the runner's own, or inside `parent` if that is given, and are removed on destruction.
class ControlGroup {
public:
    // Notes in the spec where the kernel counts breaches of the limits.
    ControlGroup(const fs::path& parent, SandboxSpec& spec);
    ControlGroup(const ControlGroup&) = delete;
    ControlGroup& operator=(const ControlGroup&) = delete;
    ~ControlGroup();

    // Changes the command so that it joins the groups before it can start any other process.
    void wrap(Command& command) const;

private:
    // Returns the new group's folder, or an empty path if none can be made.
    [[nodiscard]] fs::path make_for(const std::string& controller, const fs::path& parent);

    std::string m_name;
    std::vector<fs::path> m_folders;
};

}  // namespace kernelpad
