#pragma once

#include <string>
#include <vector>

#include "common/base/process.hpp"
#include "runner/sandbox/layout.hpp"
#include "runner/sandbox/orders.hpp"
#include "runner/sandbox/view.hpp"

namespace kernelpad {

// One start of a command under bubblewrap.
class Bubblewrap {
public:
    Bubblewrap(const Orders& orders, View view, Layout layout);

    // Throws if bwrap is not installed.
    void wrap(Command& command);

    // Call once the wrapped command has been started.
    void release();

private:
    void add_mounts(std::vector<std::string>& argv);
    void add_tree(std::vector<std::string>& argv, const fs::path& tree);

    const Orders& m_orders;
    View m_view;
    Layout m_layout;
    Pipe m_info;
    Pipe m_gate;
    std::vector<Descriptor> m_copied_files;
};

}  // namespace kernelpad
