#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "runner/start/fork_server.hpp"

namespace kernelpad {

// A box, and the fork server that runs in it, if there is one.
class WarmBox {
public:
    WarmBox(const Sandbox& sandbox, fs::path root) : m_sandbox(sandbox), m_box(std::move(root)) {}

    [[nodiscard]] const Box& box() const { return m_box; }
    // Empties the box, which a fork server survives.
    void clear() const;
    // Fills the box with the files that the imports made.
    void restore_imported_files() const;

    // Replaces the fork server, unless the one that is there would be started in just the same way. Returns while the
    // modules are being imported.
    void require_server(const HarnessProgram& program, const std::vector<std::string>& modules,
                        std::chrono::seconds import_limit);
    void end_server();
    // It is null if there is none, or if it has ended.
    [[nodiscard]] ForkServer* server() const { return m_server && m_server->is_alive() ? m_server.get() : nullptr; }

    void wait_for_imports();
    // Says once why the last imports failed, if they did.
    [[nodiscard]] std::optional<ForkServer::ColdReason> take_import_failure();

    // Nobody else may touch these folders.
    [[nodiscard]] std::set<fs::path> own_folders() const { return {m_box.root(), imported()}; }
    // The fork server may have these mounted, so they can be emptied and filled but not replaced.
    [[nodiscard]] const std::vector<fs::path>& mounted_folders() const { return m_command.read_only; }

private:
    [[nodiscard]] fs::path imported() const { return m_box.root().native() + "-imported"; }

    const Sandbox& m_sandbox;
    Box m_box;
    std::unique_ptr<ForkServer> m_server;
    // These three say how the fork server was started.
    ConfinedCommand m_command;
    Environment m_startup_variables;
    std::vector<std::string> m_modules;
    // This is set while it is importing.
    std::optional<std::chrono::seconds> m_import_limit;
    std::optional<ForkServer::ColdReason> m_import_failure;
};

// The boxes, by their paths, of programs that take turns in one job folder and so share their fork servers. A fork
// server runs none of a job's code, and goes on only after a command that left nothing, so it carries nothing from one
// program to the next.
using WarmBoxes = std::map<fs::path, std::shared_ptr<WarmBox>>;

}  // namespace kernelpad
