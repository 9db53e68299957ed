#include "runner/toolchain/native_build.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "common/base/process.hpp"
#include "common/text/text.hpp"
#include "common/text/utf8.hpp"
#include "runner/system/progress.hpp"
#include "runner/toolchain/compiler.hpp"
#include "runner/toolchain/native_blame.hpp"
#include "runner/toolchain/resources.hpp"

namespace kernelpad {
namespace {

constexpr std::size_t k_max_reported_kernels = 256;
constexpr std::size_t k_max_kernel_name_width = 512;
constexpr std::chrono::seconds k_demangle_timeout{10};

// If a step failed, the summary has only the failed steps' output.
CompileResult summarise_steps(const std::vector<BuildStep>& steps, const BuildStep* failure) {
    std::vector<std::string> commands;
    Excerpt out;
    Excerpt err;
    for (const BuildStep& step : steps) {
        if (failure == nullptr || step.failed()) {
            commands.push_back(shell_join(step.argv));
            out.append(step.output.out);
            err.append(without_resource_reports(step.output.err));
        }
    }
    return {.nvcc_found = true,
            .success = failure == nullptr,
            .command = fmt::format("{}", fmt::join(commands, " && ")),
            .out = out.text(),
            .err = err.text(),
            .exit_code = failure != nullptr ? exit_code_of(failure->ending) : 0};
}

std::vector<KernelResources> resources_of(const BuildContext& context, const std::vector<BuildStep>& steps) {
    std::vector<KernelResources> kernels;
    std::vector<std::string> argv{find_program("c++filt").value_or(""), "--"};
    for (const BuildStep& step : steps) {
        for (KernelResources& kernel : parse_kernel_resources(step.output.err)) {
            kernel.name = printable_line(kernel.name, k_max_kernel_name_width);
            if (kernels.size() < k_max_reported_kernels &&
                std::ranges::find(kernels, kernel.name, &KernelResources::name) == kernels.end()) {
                argv.push_back(kernel.name);
                kernels.push_back(std::move(kernel));
            }
        }
    }
    if (kernels.empty() || argv.front().empty()) {
        return kernels;
    }
    // This runs in the sandbox, because a name can be made to demangle to gigabytes.
    const Box box(context.sandbox.job_folder() / "demangle");
    const ConfinedOutcome outcome = context.sandbox.run(
        box, {.argv = argv, .timeout = k_demangle_timeout, .output_bytes = k_compiler_output_bytes});
    const std::vector<std::string_view> names = split_lines(outcome.out);
    for (std::size_t i = 0; names.size() == kernels.size() && i < names.size(); ++i) {
        kernels[i].name = printable_line(names[i], k_max_kernel_name_width);
    }
    return kernels;
}

// Writes the listings of the submission, or those of every source if the submission is a header.
void add_listings(const BuildContext& context, const NativeSteps& native, Build& build) {
    const std::vector<const SourceFile*>& sources = native.sources();
    const std::set<std::string> submission = context.submission_names();
    const auto is_submission = [&](const SourceFile* source) { return submission.contains(source->name); };
    const bool wants_all = std::ranges::none_of(sources, is_submission);
    for (const Emit kind : std::set(context.config.emit.begin(), context.config.emit.end())) {
        build.listings = context.sandbox.job_folder() / "listings";
        for (std::size_t index = 0; index < sources.size(); ++index) {
            const bool is_wanted = wants_all || is_submission(sources[index]);
            if (const std::string fault = is_wanted ? native.write_listing(index, kind, build.listings) : "";
                !fault.empty()) {
                build.warnings.push_back(
                    fmt::format("there is no {} of {}: {}", name_of(kind), sources[index]->name, fault));
            }
        }
    }
}

HarnessProgram native_program(const BuildContext& context, const fs::path& task, const Tool& compiler) {
    const fs::path job = task.parent_path();
    const fs::path prefix = fs::weakly_canonical(compiler.program).parent_path().parent_path();
    std::vector<fs::path> libraries = folders_in_flags(context.config, "-L");
    // A stub library is for linking only: the real one comes with the driver.
    std::erase_if(libraries, [](const fs::path& folder) { return contains(folder.native(), "/stubs"); });
    if (prefix != "/usr") {
        libraries.insert(libraries.end(), {prefix / "lib64", prefix / "lib"});
    }

    HarnessProgram program{.command = {.argv = {"./eval.out"},
                                       .read_only = libraries,
                                       .private_folders = context.settings.private_folders,
                                       .uses_gpus = required_runtime(context.config) != Runtime::cpu,
                                       .needs_loopback = context.config.multi_gpu},
                           .files = job / "program",
                           .start = job / "start"};
    context.sandbox.copy_private_folders(program.command, Box::copies_of(program.start));
    // The sources are there for a profiler or a run-time compiler to read.
    program.command.read_only.insert(program.command.read_only.end(), {program.files, task, job / "include"});
    if (!libraries.empty()) {
        const std::vector<std::string> names(libraries.begin(), libraries.end());
        program.command.environment["LD_LIBRARY_PATH"] = fmt::format("{}", fmt::join(names, ":"));
    }
    return program;
}

}  // namespace

Build build_native(const BuildContext& context, const fs::path& task_folder, const Tool& compiler) {
    const NativeSteps native(context, task_folder, compiler);
    const std::vector<BuildStep> steps = native.compile_and_link();
    const std::size_t cached = std::ranges::count(steps, true, &BuildStep::cached);
    log_progress(fmt::format("sources: {} compiled, {} from the cache", native.sources().size() - cached, cached));
    const auto failed = std::ranges::find_if(steps, &BuildStep::failed);
    Build build{
        .compilation = summarise_steps(steps, failed == steps.end() ? nullptr : &*failed),
        .starter = std::make_unique<ProgramStarter>(context.sandbox, native_program(context, task_folder, compiler)),
        .compiler = row_of(context.config.lang).tool,
        .compiler_version = compiler.version()};
    build.compilation->nvcc_version = compiler.version_text;

    if (failed == steps.end()) {
        build.resources = resources_of(context, steps);
        add_listings(context, native, build);
    } else {
        blame_failed_build(context, compiler, native, steps, build);
    }
    const auto troubled =
        std::ranges::find_if(steps, [](const BuildStep& step) { return !step.cache_trouble.empty(); });
    if (troubled != steps.end()) {
        build.warnings.push_back("the build cache is not in use: " + troubled->cache_trouble);
    }
    if (native.task_is_without_submission(steps)) {
        build.link_alone = [&context, task_folder, compiler](const std::vector<std::string>& flags,
                                                             const fs::path& program) {
            const BuildStep step =
                NativeSteps(context, task_folder, compiler).link(context.submission_names(), flags, program);
            return step.failed() ? step.output.err + describe_ending(step.ending) : "";
        };
    }
    return build;
}

}  // namespace kernelpad
