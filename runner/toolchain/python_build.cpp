#include "runner/toolchain/python_build.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "common/job/tracebacks.hpp"
#include "common/text/text.hpp"
#include "common/text/utf8.hpp"
#include "runner/toolchain/compiler.hpp"
#include "runner/toolchain/precompile.hpp"
#include "runner/toolchain/python_install.hpp"
#include "runner/toolchain/torch_headers.hpp"

namespace kernelpad {
namespace {

constexpr std::size_t k_max_quoted_exception_width = 500;

// PyTorch asks the device what to build for unless it is told, and then leaves out the device's own instructions. Every
// start is told the same, so that a stage finds fresh what was built without the device.
Environment torch_arch_variables(const BuildContext& context) {
    std::string arch = own_arch(context.gpus);
    const char* variable = arch.starts_with("gfx") ? "PYTORCH_ROCM_ARCH" : "TORCH_CUDA_ARCH_LIST";
    if (context.config.arch && (context.gpus.devices.empty() || context.config.mode == Mode::compile)) {
        arch = bare_arch(*context.config.arch);
    } else if (arch.empty() || context.sandbox.environment().contains(variable)) {
        return {};
    } else if (parse_number<int>(arch)) {
        // PyTorch adds this when it asks the device.
        arch += "+PTX";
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

PythonFunction split_function(const std::string& name, std::string usual_module) {
    const std::size_t dot = name.rfind('.');
    return {dot == std::string::npos ? std::move(usual_module) : name.substr(0, dot), name.substr(dot + 1)};
}

}  // namespace

PythonFunction kernel_function(const Config& config) {
    fs::path file = config.submission.empty() ? "submission" : config.submission;
    return split_function(config.audit.kernel, replace_all(file.replace_extension().native(), "/", "."));
}

PythonFunction reference_function(const Config& config) {
    return split_function(config.audit.reference, "reference");
}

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
    // With these, a crash loses no output and shows where it happened.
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

std::string last_exception(std::string_view err) {
    const std::vector<Traceback> tracebacks = find_tracebacks(err);
    return printable_line(trim(tracebacks.empty() ? err : tracebacks.back().exception), k_max_quoted_exception_width);
}

Build build_python(const BuildContext& context, const fs::path& task_folder, const PythonInstall& python) {
    Build build{.compiler = row_of(context.config.lang).tool,
                .compiler_version = python.version,
                .torch_version = python.torch_version};
    HarnessProgram program = python_program(context, python, task_folder);
    std::optional<TorchHeaders> headers = TorchHeaders::for_job(context, python);
    if (headers) {
        headers->add_wrappers_to(program);
    }

    const fs::path name = context.config.submission.empty() ? "submission.py" : context.config.submission;
    const fs::path copy = context.sandbox.short_name(Box::work_of(program.box_path()) / name);
    const bool has_script = name.extension() == ".py" && is_plain_file(task_folder / name);
    if (has_script) {
        program.copied_file = task_folder / name;
        program.startup_variables["KERNELPAD_SUBMISSION"] =
            fmt::format("{}\n{}", (task_folder / name).native(), copy.native());
    }
    build.starter = std::make_unique<ProgramStarter>(
        context.sandbox, std::move(program),
        plan_warm_start(context.config, context.settings, python.heavy_packages, context.gpus), context.shared_boxes);
    if (has_script) {
        run_precompile_step(context, python, copy, headers, build);
    } else if (headers) {
        headers->fetch();
    }
    return build;
}

}  // namespace kernelpad
