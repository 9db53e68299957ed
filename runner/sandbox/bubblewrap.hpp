#pragma once

#include <string>
#include <vector>

#include "common/base/process.hpp"
#include "runner/sandbox/layout.hpp"
#include "runner/sandbox/spec.hpp"
#include "runner/sandbox/view.hpp"

namespace kernelpad {

// Builds the bwrap command line for one command, and completes the set-up that bwrap cannot do itself.
class Bubblewrap {
public:
    Bubblewrap(const SandboxSpec& spec, View view, Layout layout);

    // Throws if bwrap is not installed.
    void wrap(Command& command);

    // Maps the user ids and lets bwrap go on. Call it once the wrapped command has been started.
    void release();

private:
    void add_mounts(std::vector<std::string>& argv);
    void add_tree(std::vector<std::string>& argv, const fs::path& tree);

    const SandboxSpec& m_spec;
    View m_view;
    Layout m_layout;
    Pipe m_info;
    Pipe m_start_signal;
    std::vector<Descriptor> m_copied_files;
};

}  // namespace kernelpad
