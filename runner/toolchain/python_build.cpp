#include "runner/toolchain/python_build.hpp"

#include <algorithm>
#include <array>

#include "common/base/limits.hpp"
#include "common/text/text.hpp"
#include "runner/sandbox/variables.hpp"
#include "runner/toolchain/compiler.hpp"
#include "runner/toolchain/python_install.hpp"
#include "runner/toolchain/torch_headers.hpp"

namespace kernelpad {
namespace {

// PyTorch asks the device what to build for, unless it is told.
Environment torch_arch_variables(const BuildContext& context) {
    if (!context.config.arch || (!context.gpus.devices.empty() && context.config.mode != Mode::compile)) {
        return {};
    }
    std::string arch = bare_arch(*context.config.arch);
    if (arch.starts_with("gfx")) {
        return {{"PYTORCH_ROCM_ARCH", arch}};
    }
    const std::size_t last_digit = arch.find_last_of("0123456789");
    return {{"TORCH_CUDA_ARCH_LIST", last_digit == std::string::npos ? arch : arch.insert(last_digit, ".")}};
}

HarnessProgram python_program(const BuildContext& context, const PythonInstall& python, const fs::path& task_folder) {
    const fs::path hook_folder = context.sandbox.job_folder() / "python";
    write_file(hook_folder / "sitecustomize.py", python_script("sitecustomize.py"));
    const fs::path main = task_folder / context.config.main;

    HarnessProgram program{
        .command = {.argv = {python.executable, main},
                    .environment = torch_arch_variables(context),
                    .read_only = python.module_path,
                    .prefixes = python.prefixes,
                    .uses_gpus = true,
                    .needs_loopback = context.config.multi_gpu},
        .files = task_folder,
        .home = context.sandbox.job_folder() / "prebuilt",
    };
    program.command.read_only.insert(program.command.read_only.end(), {task_folder, hook_folder});

    // The submission can write its home folder, so the user site there must not be on the module path.
    Environment& variables = program.command.environment;
    variables["PYTHONPATH"] = main.parent_path();
    if (python.user_base.empty()) {
        variables["PYTHONNOUSERSITE"] = "1";
    } else {
        variables["PYTHONUSERBASE"] = python.user_base;
    }
    program.startup_variables = {{"PYTHONPATH", hook_folder}, {"KERNELPAD_WATCH_POOLS", "1"}};

    variables["PATH"] = python.executable.parent_path();
    // So that a crash loses no output and shows where it happened.
    variables["PYTHONUNBUFFERED"] = "1";
    variables["PYTHONFAULTHANDLER"] = "1";
    // The other caches are under the home folder already.
    variables["TORCHINDUCTOR_CACHE_DIR"] = Box::home_of(program.box_path()) / ".cache/torchinductor";
    return program;
}

bool was_stopped(const ConfinedOutcome& outcome) {
    return std::holds_alternative<TimedOut>(outcome.ending) || std::holds_alternative<OverLimit>(outcome.ending);
}

// Whether the failure is sure to come again when the harness imports the file.
bool fails_as_module_too(const ConfinedOutcome& outcome, const fs::path& submission) {
    if (was_stopped(outcome)) {
        // Many a submission benchmarks itself at length when it is run as a script.
        return !contains(read_file(submission, k_max_config_bytes), "__main__");
    }
    const std::vector<std::string_view> lines = split_lines(trim(outcome.err));
    const auto ends_in = [&](const char* error) { return !lines.empty() && lines.back().starts_with(error); };
    // With a traceback, the file itself was parsed and had begun to run.
    const bool is_unparsable = !contains(outcome.err, "Traceback (most recent call last)") &&
                               std::ranges::any_of(std::array{"SyntaxError", "IndentationError", "TabError"}, ends_in);
    return is_unparsable || contains(outcome.err, "Error building extension");
}

void precompile(const BuildContext& context, const fs::path& submission, std::optional<TorchHeaders>& headers,
                Build& build) {
    ConfinedCommand command = build.program.command;
    command.argv.back() = submission;
    command.timeout = context.settings.build_timeout;
    merge_variables(command.environment, build.program.startup_variables);
    command.environment["POPCORN_FD"] = std::to_string(k_result_descriptor);
    command.environment["POPCORN_SEED"] = "1";

    const Box box(build.program.box_path());
    build.program.furnish(box);
    const ConfinedOutcome outcome = context.sandbox.run(box, command);

    build.doubtful = !exited_cleanly(outcome.ending);
    if (std::holds_alternative<Cancelled>(outcome.ending)) {
        build.verdict = Verdict::cancelled;
    } else if (build.doubtful && (context.config.mode == Mode::compile || fails_as_module_too(outcome, submission))) {
        build.verdict = Verdict::compile_error;
        build.reason =
            describe_ending(outcome.ending) + " in the pre-compile step, which runs the submission as a script";
    } else if (was_stopped(outcome)) {
        // What it left is not kept: a build that is cut short leaves a lock that every stage would wait for.
        build.warnings.push_back(
            describe_ending(outcome.ending) +
            " in the pre-compile step, which runs the submission as a script; shorten its __main__ block");
    } else {
        copy_untrusted(box.home(), build.program.home);
        if (headers) {
            headers->learn_from(box);
        }
    }

    if (build.verdict == Verdict::compile_error || context.config.mode == Mode::compile ||
        contains(outcome.out, "-DTORCH_EXTENSION_NAME")) {
        build.compilation = CompileResult{.nvcc_found = true,
                                          .success = build.verdict == Verdict::passed,
                                          .command = shell_join(command.argv),
                                          .out = outcome.out,
                                          .err = outcome.err,
                                          .exit_code = exit_code_of(outcome.ending)};
    }
}

}  // namespace

Build build_python(const BuildContext& context, const fs::path& task_folder, const PythonInstall& python) {
    Build build{.program = python_program(context, python, task_folder),
                .compiler = compiler_name(Lang::py),
                .compiler_version = python.version,
                .torch_version = python.torch_version};

    std::optional<TorchHeaders> headers = TorchHeaders::for_job(context, python);
    if (headers) {
        headers->offer_to(build.program);
    }

    const std::string& named = context.config.submission;
    const fs::path submission = task_folder / (named.empty() ? "submission.py" : named);
    if (submission.extension() == ".py" && is_plain_file(submission)) {
        precompile(context, submission, headers, build);
    }
    return build;
}

}  // namespace kernelpad
