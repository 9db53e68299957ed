#pragma once

#include <memory>
#include <span>
#include <variant>

#include "runner/toolchain/build.hpp"

namespace kernelpad {

// One side of an audit. Its stdin will be a socket, and its cases will be in cases.txt in the program's cases_folder().
struct AuditProgram {
    ProgramStarter& starter;
    ConfinedCommand command;
};

struct AuditPrograms {
    AuditProgram referee;
    AuditProgram player;
    bool has_reference = false;
};

// Makes the referee and the player for one kind of task.
class AuditBackend {
public:
    virtual ~AuditBackend() = default;

    // Returns once nothing of the backend is at work in the background.
    virtual void wait_until_quiet() {}
    // Returns the programs, or why the task can have none.
    [[nodiscard]] virtual std::variant<AuditPrograms, std::string> programs(const Build& build,
                                                                            std::span<const Case> cases) = 0;
};

// Call this before the build, so that the referee does its imports meanwhile. Each of a job's referees needs a folder
// of another name. Returns null for a task that needs several GPUs.
[[nodiscard]] std::unique_ptr<AuditBackend> make_audit_backend(const BuildContext& context, const Toolchain& toolchain,
                                                               const std::string& folder_name);
[[nodiscard]] std::unique_ptr<AuditBackend> make_python_backend(const BuildContext& context,
                                                                const PythonInstall& python,
                                                                const std::string& folder_name = "referee");
[[nodiscard]] std::unique_ptr<AuditBackend> make_native_backend(const BuildContext& context,
                                                                const std::string& folder_name = "referee");

// Starts the built-in native harness in one of its roles, in place of a stage.
[[nodiscard]] AuditProgram native_program_in_role(ProgramStarter& starter, const char* role);

// Returns a letter for each parameter of the function, as the native referee reads them, or nothing if one has none.
[[nodiscard]] std::optional<std::string> parameter_letters(const std::string& mangled_name);

}  // namespace kernelpad
