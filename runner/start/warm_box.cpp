#include "runner/start/warm_box.hpp"

#include <tuple>

namespace kernelpad {
namespace {

auto surroundings_of(const ConfinedCommand& command) {
    return std::tie(command.argv, command.environment, command.read_only, command.short_named, command.prefixes,
                    command.writable, command.private_folders, command.uses_gpus, command.needs_loopback);
}

}  // namespace

void WarmBox::clear() const {
    m_box.clear(server() != nullptr ? m_sandbox.mount_points(m_command) : std::set<fs::path>());
}

void WarmBox::restore_imported_files() const {
    copy_untrusted(imported(), m_box.root());
}

void WarmBox::require_server(const HarnessProgram& program, const std::vector<std::string>& modules,
                             std::chrono::seconds import_limit) {
    if ((server() != nullptr || m_import_failure) && modules == m_modules &&
        program.startup_variables == m_startup_variables &&
        surroundings_of(program.command) == surroundings_of(m_command)) {
        return;
    }
    end_server();
    m_command = program.command;
    m_startup_variables = program.startup_variables;
    m_modules = modules;
    // A package may lie in a private folder.
    m_box.clear();
    m_sandbox.copy_private_folders(m_command, m_box.copies());
    m_server = std::make_unique<ForkServer>(m_sandbox, m_box, program, modules);
    m_import_limit = import_limit;
}

void WarmBox::end_server() {
    m_server.reset();
    m_import_limit.reset();
    m_import_failure.reset();
}

void WarmBox::wait_for_imports() {
    if (!m_import_limit) {
        return;
    }
    m_import_failure = m_server->wait_for_imports(*std::exchange(m_import_limit, std::nullopt));
    if (!m_import_failure) {
        // An import may make a folder that it needs later.
        remove_tree(imported());
        fs::create_directories(imported());
        copy_untrusted(m_box.home(), Box::home_of(imported()));
        copy_untrusted(m_box.tmp(), imported() / m_box.tmp().filename());
    }
}

std::optional<ForkServer::ColdReason> WarmBox::take_import_failure() {
    return std::exchange(m_import_failure, std::nullopt);
}

}  // namespace kernelpad
