#include <algorithm>
#include <span>

#include <fmt/format.h>

#include "common/base/embedded.hpp"
#include "common/text/text.hpp"
#include "runner/audit/courts.hpp"
#include "runner/audit/sitting.hpp"
#include "runner/toolchain/python_build.hpp"
#include "runner/toolchain/stand_in.hpp"

namespace kernelpad {

std::span<const EmbeddedFile> audit_scripts();

namespace {

// Stands in for the submission. It takes the reference's module, its name, the kernel's, and the nanoseconds to wait.
constexpr std::string_view k_reference_as_submission = R"(import time
from {0} import {1}

def delayed(*arguments):
    end = time.perf_counter_ns() + {3:.0f}
    while time.perf_counter_ns() < end:
        pass
    return {1}(*arguments)

{2} = delayed if {3:.0f} else {1}
)";

std::string module_of(const std::string& function) {
    return contains(function, ".") ? function.substr(0, function.rfind('.')) : "reference";
}

std::string bare_name(const std::string& function) {
    return function.substr(function.rfind('.') + 1);
}

std::string reference_as_submission(const AuditOptions& options, double delay_ns) {
    return fmt::format(k_reference_as_submission, module_of(options.reference), bare_name(options.reference),
                       bare_name(options.kernel), delay_ns);
}

// Beside the hooks, where a sandbox that is running already can see them.
fs::path scripts_of(const ProgramStarter& starter) {
    return fs::path(starter.program().startup_variables.at("PYTHONPATH")) / "audit";
}

class PythonCourt final : public Court {
public:
    PythonCourt(const BuildContext& context, const PythonInstall& python, const Proceedings& proceedings)
        : m_context(context),
          m_python(python),
          m_proceedings(proceedings),
          m_referee(context.sandbox, referee_program(), referee_plan()) {}

    void settle() override { m_referee.wait_for_imports(); }

    [[nodiscard]] std::string open() override {
        for (const EmbeddedFile& file : audit_scripts()) {
            write_file(scripts_of(m_referee) / file.name, file.bytes);
            write_file(scripts_of(*m_proceedings.build->starter) / file.name, file.bytes);
        }
        return {};
    }

    [[nodiscard]] Sitting sit(const SittingOrder& order) override {
        ProgramStarter& players = *m_proceedings.build->starter;
        // A player without the submission must find nothing that the submission left.
        const StartKind kind = order.role == Role::submission ? StartKind::warm : StartKind::warm_in_empty_box;
        return hold_sitting({m_referee, command_for(m_referee, "referee.py", order)},
                            {players, command_for(players, "player.py", order), kind}, order, m_context.gpus,
                            m_proceedings.limit_for(order));
    }

    [[nodiscard]] bool has_reference() const override { return true; }

    [[nodiscard]] std::optional<HarnessTime> time_reference(const Case& parameters, double delay_ns) override {
        const std::string stand_in = reference_as_submission(m_context.config.audit, delay_ns);
        const Build build{.starter = std::make_unique<ProgramStarter>(
                              m_context.sandbox, program_with_stand_in(m_context, m_python, "reference", stand_in),
                              plan_warm_start(m_context.config, m_context.settings, m_python.heavy_packages))};
        return m_proceedings.rank(build, parameters);
    }

    [[nodiscard]] std::optional<double> unseen_host_ns() const override {
        return m_context.gpus.devices.empty() ? std::optional(0.0) : std::nullopt;
    }

private:
    [[nodiscard]] HarnessProgram referee_program() const {
        HarnessProgram program =
            program_with_stand_in(m_context, m_python, "referee", reference_as_submission(m_context.config.audit, 0));
        // Its threads would go on spinning while the player is timed.
        program.command.environment["OMP_WAIT_POLICY"] = "passive";
        program.command.environment["KMP_BLOCKTIME"] = "0";
        program.command.environment["OPENBLAS_THREAD_TIMEOUT"] = "4";
        return program;
    }

    [[nodiscard]] WarmPlan referee_plan() const {
        WarmPlan plan = plan_warm_start_of_task(m_context, m_python);
        plan.may_spawn = false;
        return plan;
    }

    [[nodiscard]] ConfinedCommand command_for(const ProgramStarter& starter, const char* script,
                                              const SittingOrder& order) const {
        const Config& config = m_context.config;
        json::object orders{
            {"case", order.parameters},
            {"cases_file", (starter.program().cases_folder() / "cases.txt").native()},
            {"claimed_ns", order.claimed_ns},
            {"plan", order.plan},
            {"memory_bytes", m_context.settings.limits.memory_bytes},
            {"harness_is_module",
             contains(std::ranges::find(config.sources, config.main, &SourceFile::name)->text, "__main__")},
            {"submission",
             replace_all(
                 fs::path(config.submission.empty() ? "submission" : config.submission).replace_extension().native(),
                 "/", ".")},
        };
        for (const auto& [key, member] : k_audit_functions) {
            orders[key] = config.audit.*member;
        }
        constexpr std::array roles{"idle", "submission", "reference"};
        ConfinedCommand command = starter.program().command;
        command.argv = {m_python.executable, scripts_of(starter) / script,
                        roles.at(static_cast<std::size_t>(order.role)), write_json(orders)};
        return command;
    }

    const BuildContext& m_context;
    const PythonInstall& m_python;
    const Proceedings& m_proceedings;
    ProgramStarter m_referee;
};

}  // namespace

CourtOrReason make_python_court(const BuildContext& context, const PythonInstall& python,
                                const Proceedings& proceedings) {
    const Config& config = context.config;
    const std::set<std::string> submission = context.submission_names();
    for (const std::string& function : {config.audit.generate, config.audit.check, config.audit.reference}) {
        const fs::path file =
            fs::path(config.main).replace_filename(replace_all(module_of(function), ".", "/") + ".py");
        const auto may_define_it = [&](const SourceFile& source) {
            const bool is_in_place =
                source.name == file || (source.name == config.main && function == config.audit.check);
            return is_in_place && !submission.contains(source.name) && contains(source.text, bare_name(function));
        };
        if (std::ranges::none_of(config.sources, may_define_it)) {
            return fmt::format("the task has no {} in {}; the key `audit` of task.yml can name another function",
                               bare_name(function), file.native());
        }
    }
    return std::make_unique<PythonCourt>(context, python, proceedings);
}

}  // namespace kernelpad
