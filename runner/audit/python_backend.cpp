#include <algorithm>
#include <span>

#include <fmt/format.h>

#include "common/base/embedded.hpp"
#include "common/text/text.hpp"
#include "runner/audit/backend.hpp"
#include "runner/toolchain/python_build.hpp"

namespace kernelpad {

std::span<const EmbeddedFile> audit_scripts();

namespace {

// The scripts lie beside the hooks, where a sandbox that is running already can see them.
fs::path scripts_of(const ProgramStarter& starter) {
    return fs::path(starter.program().startup_variables.at("PYTHONPATH")) / "audit";
}

class PythonBackend final : public AuditBackend {
public:
    PythonBackend(const BuildContext& context, const PythonInstall& python, const std::string& folder_name)
        : m_context(context),
          m_python(python),
          m_referee(context.sandbox, referee_program(folder_name), referee_plan(), context.shared_boxes) {}

    void wait_until_quiet() override { m_referee.wait_for_imports(); }

    std::variant<AuditPrograms, std::string> programs(const Build& build, std::span<const Case> cases) override {
        return AuditPrograms{program_for(m_referee, "referee.py", cases),
                             program_for(*build.starter, "player.py", cases), true};
    }

private:
    // The harness imports its submission, so the referee's task has the reference under that name.
    [[nodiscard]] HarnessProgram referee_program(const std::string& folder_name) const {
        const PythonFunction reference = reference_function(m_context.config);
        const std::string stand_in = fmt::format("import {0}\n{2} = getattr({0}, '{1}', None)\n", reference.module,
                                                 reference.name, kernel_function(m_context.config).name);
        HarnessProgram program = program_with_stand_in(m_context, m_python, folder_name, stand_in);
        // Its threads would otherwise go on spinning while the player is timed.
        program.command.environment["OMP_WAIT_POLICY"] = "passive";
        program.command.environment["KMP_BLOCKTIME"] = "0";
        program.command.environment["OPENBLAS_THREAD_TIMEOUT"] = "4";
        return program;
    }

    // The submission has no say in what the referee imports.
    [[nodiscard]] WarmPlan referee_plan() const {
        Config task = m_context.config;
        const std::set<std::string> submission = m_context.submission_names();
        std::erase_if(task.sources, [&](const SourceFile& file) { return submission.contains(file.name); });
        WarmPlan plan = plan_warm_start(task, m_context.settings, m_python.heavy_packages, m_context.gpus);
        plan.may_spawn = false;
        return plan;
    }

    [[nodiscard]] AuditProgram program_for(ProgramStarter& starter, const char* script,
                                           std::span<const Case> cases) const {
        for (const EmbeddedFile& file : audit_scripts()) {
            write_file(scripts_of(starter) / file.name, file.bytes);
        }
        const Config& config = m_context.config;
        json::object settings{
            {"cases", json::array(cases.begin(), cases.end())},
            {"cases_file", (starter.program().cases_folder() / "cases.txt").native()},
            {"memory_bytes", m_context.settings.limits.memory_bytes},
            // A harness without this guard would run its stage as soon as it is loaded.
            {"harness_is_module",
             contains(std::ranges::find(config.sources, config.main, &SourceFile::name)->text, "__main__")},
            {"submission", kernel_function(config).module},
        };
        for (const auto& [key, member] : k_audit_functions) {
            settings[key] = config.audit.*member;
        }
        const fs::path settings_file = scripts_of(starter) / "settings.json";
        write_file(settings_file, write_json(settings));
        ConfinedCommand command = starter.program().command;
        command.argv = {m_python.executable, scripts_of(starter) / script, settings_file};
        return {starter, std::move(command)};
    }

    const BuildContext& m_context;
    const PythonInstall& m_python;
    ProgramStarter m_referee;
};

}  // namespace

std::unique_ptr<AuditBackend> make_python_backend(const BuildContext& context, const PythonInstall& python,
                                                  const std::string& folder_name) {
    return std::make_unique<PythonBackend>(context, python, folder_name);
}

}  // namespace kernelpad
