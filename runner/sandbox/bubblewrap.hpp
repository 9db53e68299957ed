#pragma once

#include <string>
#include <vector>

#include "common/base/process.hpp"
#include "runner/sandbox/orders.hpp"
#include "runner/sandbox/view.hpp"

namespace kernelpad {

// One start of a command under bubblewrap.
class Bubblewrap {
public:
    // `tmp` becomes /tmp, and `hosts_file` /etc/hosts.
    Bubblewrap(const Orders& orders, View view, fs::path tmp, fs::path hosts_file);

    // Throws if bwrap is not installed.
    void wrap(Command& command);

    // Call once the wrapped command has been started.
    void release();

private:
    void add_mounts(std::vector<std::string>& argv);
    void add_tree(std::vector<std::string>& argv, const fs::path& tree);

    const Orders& m_orders;
    View m_view;
    fs::path m_tmp;
    fs::path m_hosts_file;
    Pipe m_info;
    Pipe m_gate;
    std::vector<Descriptor> m_copied_files;
};

inline constexpr std::string_view k_sandbox_hosts = "127.0.0.1 localhost kernelpad\n::1 localhost\n";

}  // namespace kernelpad
