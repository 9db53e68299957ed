#include "runner/toolchain/precompile.hpp"

#include <algorithm>

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include "common/base/limits.hpp"
#include "common/base/process.hpp"
#include "common/text/text.hpp"
#include "runner/system/progress.hpp"
#include "runner/toolchain/precompile_cache.hpp"
#include "runner/toolchain/python_build.hpp"
#include "runner/toolchain/without_device.hpp"

namespace kernelpad {
namespace {

constexpr std::size_t k_max_precompile_report_bytes = 4 * k_kib;
// The files of a quicker step are not worth their room in the cache.
constexpr double k_least_cached_seconds = 0.5;

// Returns why PyTorch cannot build even an empty source with that suffix, or "".
std::string try_empty_extension(const BuildContext& context, const HarnessProgram& program, const std::string& suffix,
                                bool uses_gpus) {
    ConfinedCommand command = program.command;
    command.uses_gpus = uses_gpus;
    command.argv.back() = context.sandbox.job_folder() / "python/empty_extension.py";
    write_file(command.argv.back(), python_script("empty_extension.py"));
    command.argv.push_back(suffix);
    command.timeout = context.settings.build_timeout;
    const Box box(context.sandbox.job_folder() / "trial");
    copy_untrusted(program.start, box.root());
    const ConfinedOutcome outcome = context.sandbox.run(box, command);
    return exited_cleanly(outcome.ending) || !std::holds_alternative<Exited>(outcome.ending)
               ? ""
               : fmt::format("PyTorch on this machine cannot build even an empty {} extension: {}", suffix,
                             last_exception(outcome.err));
}

bool was_stopped(const Ending& ending) {
    return std::holds_alternative<TimedOut>(ending) || std::holds_alternative<OverLimit>(ending);
}

// This decides only whether the result shows the output.
bool has_compiled(std::string_view output) {
    return contains(output, "-DTORCH_EXTENSION_NAME");
}

class PrecompileStep {
public:
    PrecompileStep(const BuildContext& context, const PythonInstall& python, const fs::path& script,
                   std::optional<TorchHeaders>& headers, Build& build)
        : m_context(context),
          m_headers(headers),
          m_build(build),
          m_starter(*build.starter),
          m_cache(context, python, m_starter.program()),
          m_command(m_starter.program().command) {
        m_command.argv.back() = script;
        m_command.timeout = context.settings.build_timeout;
        m_command.environment["POPCORN_FD"] = std::to_string(k_result_descriptor);
        m_command.environment["POPCORN_SEED"] = "1";
        m_command.environment["KERNELPAD_PRECOMPILE"] = "1";
    }

    void run() {
        ConfinedOutcome outcome;
        bool is_restored = m_cache.restore(m_starter.program().start);
        if (is_restored) {
            log_progress("what this submission builds is in the cache");
            outcome = run_script(Lookups::unlogged);
            is_restored = exited_cleanly(outcome.ending);
        }
        // The cache must not be the cause of a failure.
        if (!is_restored) {
            outcome = build_from_scratch();
        }
        m_build.failed_as_script = !exited_cleanly(outcome.ending);
        if (m_build.failed_as_script) {
            judge(outcome.ending);
        }
        if (m_build.verdict == Verdict::passed && std::holds_alternative<Exited>(outcome.ending)) {
            keep_files(outcome, is_restored && !m_was_repeated);
        }
        if (m_build.verdict == Verdict::compile_error || m_context.config.mode == Mode::compile ||
            has_compiled(outcome.out)) {
            m_build.compilation = CompileResult{.nvcc_found = true,
                                                .success = m_build.verdict == Verdict::passed,
                                                .command = shell_join(m_command.argv),
                                                .out = outcome.out,
                                                .err = outcome.err,
                                                .exit_code = exit_code_of(outcome.ending)};
        }
    }

private:
    enum class Lookups { logged, unlogged };

    ConfinedOutcome build_from_scratch() {
        remove_tree(m_starter.program().start);
        m_context.sandbox.copy_private_folders(m_command, Box::copies_of(m_starter.program().start));
        if (m_headers) {
            m_headers->fetch();
        }
        return run_script(should_log_lookups() ? Lookups::logged : Lookups::unlogged);
    }

    // Runs the script without the GPU, and again with it if that could end differently. The second run finds what the
    // first has compiled, so it holds the lease only briefly.
    ConfinedOutcome run_script(Lookups lookups) {
        m_was_repeated = false;
        const bool has_gpu = machine_has_gpu(m_context);
        ConfinedCommand command = m_command;
        command.uses_gpus = has_gpu;
        if (has_gpu && can_build_without_gpu(m_context)) {
            withhold_gpu(command, m_context, m_starter.box());
        }
        ConfinedOutcome outcome = run_once(command, lookups);
        if (!has_gpu || command.uses_gpus || !may_need_gpu(outcome.ending)) {
            return outcome;
        }

        log_progress("the pre-compile step runs again, with the GPU");
        m_was_repeated = true;
        m_build.wants_preparation = m_headers && m_headers->learn_from(m_starter.box());
        std::optional<Inputs> inputs;
        if (std::holds_alternative<Exited>(outcome.ending)) {
            m_starter.keep_caches();
            inputs = std::move(m_inputs);
        }
        const std::string compiler_output = std::move(outcome.out);
        outcome = run_once(m_command, Lookups::unlogged);
        // Only the first run's lookups are known, so only its work is cached.
        if (inputs && exited_cleanly(outcome.ending)) {
            store_in_cache(*std::move(inputs));
        }
        if (has_compiled(compiler_output) && !has_compiled(outcome.out)) {
            outcome.out = compiler_output;
        }
        return outcome;
    }

    ConfinedOutcome run_once(ConfinedCommand command, Lookups lookups) {
        m_had_gpu = command.uses_gpus;
        m_inputs.reset();
        m_lookups.reset();
        if (lookups == Lookups::unlogged) {
            return start_script(command, StartKind::warm);
        }
        LookupLog log(command);  // NOLINT(misc-const-correctness): the command's reader changes it.
        ConfinedOutcome outcome = start_script(command, StartKind::cold);
        m_lookups = log.paths();
        if (outcome.seconds >= k_least_cached_seconds) {
            m_inputs = log.inputs(m_context.sandbox, m_starter.box(), m_starter.program().files);
        }
        return outcome;
    }

    // A submitter is blamed for a run without the GPU only if that run is known not to have looked for one.
    [[nodiscard]] bool may_need_gpu(const Ending& ending) const {
        if (std::holds_alternative<Cancelled>(ending) || says("unparsable")) {
            return false;
        }
        if (has_asked_for_gpu(m_starter.box()) || (m_lookups && has_gpu_file(*m_lookups))) {
            return true;
        }
        if (says("did not compile") || (was_stopped(ending) && m_context.config.mode == Mode::compile)) {
            return !m_lookups;
        }
        return !exited_cleanly(ending) && !was_stopped(ending);
    }

    void store_in_cache(Inputs inputs) const {
        if (m_headers) {
            inputs.insert(m_headers->inputs().begin(), m_headers->inputs().end());
        }
        m_cache.store(m_starter.program().start, std::move(inputs));
    }

    // Lookups can be logged only from the start of a process. A job that has a fork server pays for that with one more
    // import of its packages, so it does so only if the step is likely to be slow.
    [[nodiscard]] bool should_log_lookups() {
        m_starter.wait_for_imports();
        return m_context.settings.cache_bytes > 0 &&
               (!m_starter.can_start_warm() || may_build_extension(m_context.config) || m_cache.is_known_to_be_slow());
    }

    // The script's report comes back through its stdin, because the result pipe may be carrying the lookups.
    ConfinedOutcome start_script(ConfinedCommand command, StartKind kind) {
        while (true) {
            const Pipe report = make_pipe();
            fcntl(report.read_end.get(), F_SETFL, O_NONBLOCK);
            command.input = report.write_end.get();
            if (std::optional<StartOutcome> started = m_starter.try_start(command, kind)) {
                m_report.resize(k_max_precompile_report_bytes);
                m_report.resize(std::max<ssize_t>(0, read(report.read_end.get(), m_report.data(), m_report.size())));
                m_build.is_warm = started->is_warm;
                return std::move(started->outcome);
            }
        }
    }

    // The submission's own files are kept all together or not at all, since it may note in one folder what it has put
    // into another. They must be the work of one whole run. The compilers look after their caches themselves.
    void keep_files(const ConfinedOutcome& outcome, bool is_restored) {
        if (!is_restored && m_headers && m_headers->learn_from(m_starter.box())) {
            m_build.wants_preparation = true;
        }
        if (is_restored || m_build.failed_as_script || !says("at rest") || outcome.left_processes) {
            m_starter.keep_caches();
            return;
        }
        m_starter.keep_box();
        if (m_inputs) {
            store_in_cache(*std::move(m_inputs));
        } else if (m_build.is_warm && m_context.settings.cache_bytes > 0 && outcome.seconds >= k_least_cached_seconds) {
            m_cache.note_as_slow();
        }
    }

    // report_on_precompile() in start/python/kernelpad_hooks.py writes these words.
    [[nodiscard]] bool says(std::string_view words) const {
        return contains(m_report, fmt::format("\nkernelpad: {}\n", words));
    }

    void judge(const Ending& ending) {
        const std::string what =
            describe_ending(ending) + " in the pre-compile step, which runs the submission as a script";
        if (std::holds_alternative<Cancelled>(ending)) {
            m_build.verdict = Verdict::cancelled;
        } else if (std::string fault = was_stopped(ending) ? "" : find_machine_fault(); !fault.empty()) {
            m_build.verdict = Verdict::error;
            m_build.reason = std::move(fault);
        } else if (says("unparsable") || says("did not compile") || m_context.config.mode == Mode::compile) {
            m_build.verdict = Verdict::compile_error;
            m_build.reason = what;
        } else if (was_stopped(ending)) {
            m_build.warnings.push_back(
                what + "; each stage starts without what that built, so shorten the import and any __main__ block");
        }
    }

    [[nodiscard]] std::string find_machine_fault() const {
        for (const std::string suffix : {".cpp", ".cu"}) {
            if (!says("failed in " + suffix)) {
                continue;
            }
            return is_disk_full(m_starter.box().root())
                       ? std::string(k_disk_is_full)
                       : try_empty_extension(m_context, m_starter.program(), suffix, m_had_gpu);
        }
        return {};
    }

    const BuildContext& m_context;
    std::optional<TorchHeaders>& m_headers;
    Build& m_build;
    ProgramStarter& m_starter;
    PrecompileCache m_cache;
    ConfinedCommand m_command;
    std::string m_report;
    // What the step looked up, if that was logged and the step was slow enough to be cached.
    std::optional<Inputs> m_inputs;
    // Every path that the last run looked up, if that was logged.
    std::optional<std::set<std::string>> m_lookups;
    bool m_had_gpu = false;
    bool m_was_repeated = false;
};

}  // namespace

void run_precompile_step(const BuildContext& context, const PythonInstall& python, const fs::path& script,
                         std::optional<TorchHeaders>& headers, Build& build) {
    PrecompileStep(context, python, script, headers, build).run();
}

}  // namespace kernelpad
