#include "runner/toolchain/python_build.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "common/base/limits.hpp"
#include "common/text/text.hpp"
#include "common/text/utf8.hpp"
#include "runner/system/progress.hpp"
#include "runner/toolchain/compiler.hpp"
#include "runner/toolchain/prebuilt.hpp"
#include "runner/toolchain/python_install.hpp"
#include "runner/toolchain/torch_headers.hpp"

namespace kernelpad {
namespace {

constexpr std::size_t k_max_precompile_report_bytes = k_mib;
// What was quicker than this to make is not worth the cache's room.
constexpr double k_least_prebuilt_seconds = 0.5;
constexpr std::size_t k_max_quoted_exception_width = 500;

// PyTorch asks the device what to build for unless it is told, and then leaves out the device's own instructions.
Environment torch_arch_variables(const BuildContext& context) {
    std::string arch = own_arch(context.gpus);
    if (context.config.arch && (context.gpus.devices.empty() || context.config.mode == Mode::compile)) {
        arch = bare_arch(*context.config.arch);
    } else if (arch == context.gpus.arch() || context.sandbox.environment().contains("TORCH_CUDA_ARCH_LIST")) {
        return {};
    }
    if (arch.starts_with("gfx")) {
        return {{"PYTORCH_ROCM_ARCH", arch}};
    }
    const std::size_t last_digit = arch.find_last_of("0123456789");
    return {{"TORCH_CUDA_ARCH_LIST", last_digit == std::string::npos ? arch : arch.insert(last_digit, ".")}};
}

// Copying a package takes time, so a job gets only those that it names.
std::vector<fs::path> private_folders(const BuildContext& context, const PythonInstall& python) {
    std::vector<fs::path> folders = context.settings.private_folders;
    for (const auto& package : python.self_writing_packages) {
        const auto names_it = [&](const SourceFile& file) { return contains(file.text, package.first); };
        const auto holds_it = [&](const fs::path& folder) { return is_within(package.second, folder); };
        if (std::ranges::any_of(context.config.sources, names_it) && std::ranges::none_of(folders, holds_it)) {
            folders.push_back(package.second);
        }
    }
    return folders;
}

}  // namespace

HarnessProgram python_program(const BuildContext& context, const PythonInstall& python, const fs::path& task_folder) {
    const fs::path main = task_folder / context.config.main;
    HarnessProgram program{
        .command = {.argv = {python.executable, main},
                    .environment = torch_arch_variables(context),
                    .read_only = python.module_path,
                    .prefixes = python.prefixes,
                    .private_folders = private_folders(context, python),
                    .uses_gpus = true,
                    .needs_loopback = context.config.multi_gpu},
        .files = task_folder,
        .start = task_folder.parent_path() / "start",
    };
    program.command.read_only.push_back(task_folder);
    add_python_hooks(program, task_folder.parent_path() / "python", main);
    context.sandbox.copy_private_folders(program.command, Box::copies_of(program.start));

    // The submission can write its home folder, so the user site there must not be on the module path.
    Environment& variables = program.command.environment;
    variables["PYTHONPATH"] = main.parent_path();
    if (python.user_base.empty()) {
        variables["PYTHONNOUSERSITE"] = "1";
    } else {
        variables["PYTHONUSERBASE"] = python.user_base;
    }
    for (const Define& define : context.config.defines) {
        variables[define.name] = define.value.value_or("1");
    }

    variables["PATH"] = python.executable.parent_path();
    // So that a crash loses no output and shows where it happened.
    variables["PYTHONUNBUFFERED"] = "1";
    variables["PYTHONFAULTHANDLER"] = "1";
    // The other caches are under the home folder already.
    variables["TORCHINDUCTOR_CACHE_DIR"] =
        context.sandbox.short_name(Box::home_of(program.box_path())) / ".cache/torchinductor";
    return program;
}

HarnessProgram program_with_stand_in(const BuildContext& context, const PythonInstall& python, const std::string& name,
                                     std::string_view stand_in) {
    const fs::path folder = context.sandbox.job_folder() / name / "task";
    write_task(context.config, folder);
    for (const std::string& file : context.submission_names()) {
        write_file(folder / file, stand_in);
    }
    return python_program(context, python, folder);
}

namespace {

// Why PyTorch cannot build even an empty source with that suffix, or "".
std::string try_empty_extension(const BuildContext& context, const HarnessProgram& program, const std::string& suffix) {
    ConfinedCommand command = program.command;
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

// Runs the submission once as a script, as kernelbot does, so that the stages find its extensions built. It is only an
// optimisation: it ends the job only with a failure that the stages would be sure to repeat.
class Precompile {
public:
    Precompile(const BuildContext& context, Build& build, const fs::path& script)
        : m_context(context), m_build(build), m_starter(*build.starter), m_command(m_starter.program().command) {
        m_command.argv.back() = script;
        m_command.timeout = context.settings.build_timeout;
        m_command.environment["POPCORN_FD"] = std::to_string(k_result_descriptor);
        m_command.environment["POPCORN_SEED"] = "1";
        m_command.environment["KERNELPAD_PRECOMPILE"] = "1";
        m_command.read_result = [this](std::string_view bytes) {
            m_report.append(m_report.size() < k_max_precompile_report_bytes ? bytes : "");
            return true;
        };
    }

    void run(std::optional<TorchHeaders>& headers, const Prebuilt& prebuilt) {
        const fs::path& start = m_starter.program().start;
        bool is_restored = prebuilt.restore(start);
        ConfinedOutcome outcome;
        if (is_restored) {
            log_progress("what this submission builds is in the cache");
            outcome = start_script();
            is_restored = exited_cleanly(outcome.ending);
        }
        // The cache must not be the cause of a failure.
        if (!is_restored) {
            remove_tree(start);
            m_context.sandbox.copy_private_folders(m_command, Box::copies_of(start));
            if (headers) {
                headers->fetch();
            }
            outcome = start_script();
        }
        m_build.doubtful = !exited_cleanly(outcome.ending);
        if (m_build.doubtful) {
            judge(outcome.ending);
        }
        // Its own files stay or go together, since it may note in one folder what it has put into another.
        if (m_build.verdict == Verdict::passed && says("at rest") && std::holds_alternative<Exited>(outcome.ending) &&
            !outcome.left_processes) {
            // What the stages find must be the work of one whole run, but for what the build tools keep up to date.
            is_restored || m_build.doubtful ? m_starter.keep_caches() : m_starter.keep_box();
            m_build.wants_preparation = !is_restored && headers && headers->learn_from(m_starter.box());
            if (!is_restored && !m_build.doubtful && outcome.seconds >= k_least_prebuilt_seconds) {
                prebuilt.store(start);
            }
        }
        if (m_build.verdict == Verdict::compile_error || m_context.config.mode == Mode::compile ||
            contains(outcome.out, "-DTORCH_EXTENSION_NAME")) {
            m_build.compilation = CompileResult{.nvcc_found = true,
                                                .success = m_build.verdict == Verdict::passed,
                                                .command = shell_join(m_command.argv),
                                                .out = outcome.out,
                                                .err = outcome.err,
                                                .exit_code = exit_code_of(outcome.ending)};
        }
    }

private:
    ConfinedOutcome start_script() {
        while (true) {
            m_report.clear();
            if (std::optional<Started> started = m_starter.try_start(m_command)) {
                m_build.is_warm = started->is_warm;
                return std::move(started->outcome);
            }
        }
    }

    // In the words of report_on_precompile() in start/python/kernelpad_hooks.py.
    [[nodiscard]] bool says(std::string_view words) const {
        return contains(m_report, fmt::format("\nkernelpad: {}\n", words));
    }

    void judge(const Ending& ending) {
        const std::string what =
            describe_ending(ending) + " in the pre-compile step, which runs the submission as a script";
        const bool was_stopped = std::holds_alternative<TimedOut>(ending) || std::holds_alternative<OverLimit>(ending);
        if (std::holds_alternative<Cancelled>(ending)) {
            m_build.verdict = Verdict::cancelled;
        } else if (std::string fault = was_stopped ? "" : find_machine_fault(); !fault.empty()) {
            m_build.verdict = Verdict::error;
            m_build.reason = std::move(fault);
        } else if (says("unparsable") || says("did not compile") || m_context.config.mode == Mode::compile) {
            m_build.verdict = Verdict::compile_error;
            m_build.reason = what;
        } else if (was_stopped) {
            m_build.warnings.push_back(
                what + "; each stage starts without what that built, so shorten the import and any __main__ block");
        }
    }

    [[nodiscard]] std::string find_machine_fault() const {
        for (const std::string suffix : {".cpp", ".cu"}) {
            if (!says("failed in " + suffix)) {
                continue;
            }
            return is_disk_full(m_starter.box().root()) ? std::string(k_disk_is_full)
                                                        : try_empty_extension(m_context, m_starter.program(), suffix);
        }
        return {};
    }

    const BuildContext& m_context;
    Build& m_build;
    Starter& m_starter;
    ConfinedCommand m_command;
    std::string m_report;
};

}  // namespace

std::string last_exception(std::string_view err) {
    // Its own line is the first after the last traceback's frames.
    err = trim(err.substr(err.rfind("\n  File ") + 1));
    for (bool is_frame = err.starts_with("File "); is_frame && contains(err, "\n"); is_frame = err.starts_with(' ')) {
        err.remove_prefix(err.find('\n') + 1);
    }
    return printable_line(err, k_max_quoted_exception_width);
}

Build build_python(const BuildContext& context, const fs::path& task_folder, const PythonInstall& python) {
    Build build{.compiler = row_of(context.config.lang).tool,
                .compiler_version = python.version,
                .torch_version = python.torch_version};
    HarnessProgram program = python_program(context, python, task_folder);
    std::optional<TorchHeaders> headers = TorchHeaders::for_job(context, python);
    if (headers) {
        headers->offer_to(program);
    }

    const fs::path name = context.config.submission.empty() ? "submission.py" : context.config.submission;
    const fs::path copy = context.sandbox.short_name(Box::work_of(program.box_path()) / name);
    const bool has_script = name.extension() == ".py" && is_plain_file(task_folder / name);
    if (has_script) {
        program.copied_file = task_folder / name;
        program.startup_variables["KERNELPAD_SUBMISSION"] =
            fmt::format("{}\n{}", (task_folder / name).native(), copy.native());
        build.harness_alone = [&context, python] {
            return program_with_stand_in(context, python, "alone", python_script("no_submission.py"));
        };
    }
    build.starter = std::make_unique<Starter>(context.sandbox, std::move(program),
                                              plan_warm_start(context.config, context.settings, python.heavy_packages));
    if (has_script) {
        Precompile(context, build, copy).run(headers, Prebuilt(context, python, build.starter->program()));
    } else if (headers) {
        headers->fetch();
    }
    return build;
}

}  // namespace kernelpad
