#include "runner/toolchain/native_build.hpp"

#include <algorithm>
#include <array>
#include <future>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "common/base/limits.hpp"
#include "common/base/process.hpp"
#include "common/text/text.hpp"
#include "common/text/utf8.hpp"
#include "runner/harness/embedded_headers.hpp"
#include "runner/system/host.hpp"
#include "runner/system/progress.hpp"
#include "runner/toolchain/cache_key.hpp"
#include "runner/toolchain/compiler.hpp"
#include "runner/toolchain/object_cache.hpp"
#include "runner/toolchain/resources.hpp"
#include "runner/toolchain/tools.hpp"

namespace kernelpad {
namespace {

constexpr std::size_t k_compiler_output_bytes = 2 * k_mib;
constexpr std::size_t k_max_reported_kernels = 256;
constexpr std::size_t k_max_kernel_name_width = 512;
constexpr std::chrono::seconds k_demangle_timeout{10};
constexpr std::size_t k_max_quoted_error_width = 500;
// What every submission may count on: the standard library, a kernel, and the runtime to link with.
constexpr const char* k_trial_source = R"(#include <vector>
#ifdef __HIP__
#include <hip/hip_runtime.h>
#endif
#if defined(__CUDACC__) || defined(__HIP__)
__global__ void kernel() {}
#endif
int main() { return 0; }
)";
constexpr std::array k_header_extensions{".h", ".hpp", ".hh", ".cuh", ".inl", ".inc"};

// One run of the compiler.
struct BuildStep {
    // "compiling eval.cu"
    std::string action;
    std::vector<std::string> argv;
    // Beyond what the compiler sees.
    std::vector<fs::path> read_only;
    Ending ending;
    CompilerOutput output;
    std::optional<Inputs> inputs;
    bool cached = false;
    bool met_full_disk = false;
    std::string cache_trouble;

    [[nodiscard]] bool failed() const { return !exited_cleanly(ending); }
};

class NativeBuilder {
public:
    NativeBuilder(const BuildContext& context, const fs::path& task_folder, Tool compiler);

    [[nodiscard]] Build build();
    // Of all sources but those that are left out.
    [[nodiscard]] BuildStep link(const std::set<std::string>& left_out, const std::vector<std::string>& flags,
                                 const fs::path& destination) const;

private:
    [[nodiscard]] std::vector<BuildStep> run_steps() const;
    [[nodiscard]] bool is_without_submission(const BuildStep& step) const;
    [[nodiscard]] std::string find_machine_fault(const BuildStep& failed) const;
    [[nodiscard]] ConfinedCommand compiler_command() const;
    [[nodiscard]] std::vector<BuildStep> compile_all() const;
    [[nodiscard]] BuildStep compile(std::size_t index) const;
    void run(const Box& box, BuildStep& step, const fs::path& product, const fs::path& destination) const;
    [[nodiscard]] std::string cache_key(const SourceFile& source) const;
    [[nodiscard]] std::vector<KernelResources> resources_of(const std::vector<BuildStep>& steps) const;
    void add_listings(Build& build) const;
    [[nodiscard]] std::string write_listing(std::size_t index, Emit kind, const fs::path& folder) const;
    [[nodiscard]] HarnessProgram program() const;

    [[nodiscard]] fs::path object_path(std::size_t index) const {
        return m_job / "objects" / fmt::format("{}.o", index);
    }

    const BuildContext& m_context;
    const Config& m_config;
    fs::path m_job;
    fs::path m_task;
    Tool m_compiler;
    std::string m_arch;
    std::vector<const SourceFile*> m_sources;
    ObjectCache m_cache;
    std::chrono::steady_clock::time_point m_deadline;
};

NativeBuilder::NativeBuilder(const BuildContext& context, const fs::path& task_folder, Tool compiler)
    : m_context(context),
      m_config(context.config),
      m_job(task_folder.parent_path()),
      m_task(task_folder),
      m_compiler(std::move(compiler)),
      m_arch(target_arch(context.config, context.gpus)),
      m_cache(context.cache(task_folder)),
      m_deadline(std::chrono::steady_clock::now() + context.settings.build_timeout) {
    for (const SourceFile& source : m_config.sources) {
        if (std::ranges::find(k_header_extensions, fs::path(source.name).extension()) == k_header_extensions.end()) {
            m_sources.push_back(&source);
        }
    }
    for (const std::string& folder : m_config.include_dirs) {
        if (std::error_code missing; !fs::is_directory(m_task / folder, missing)) {
            throw failure(fmt::format("the include folder '{}' does not exist on this machine", folder));
        }
    }
    for (const EmbeddedFile& header : harness_headers()) {
        write_file(m_task / k_harness_include_folder / header.name, header.bytes);
    }
    fs::create_directory(m_job / "objects");
    fs::create_directory(m_job / "program");
}

// If a step failed, only the failed steps' output.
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

// Its first complaint and what follows, without the lines that only lead up to it: "In file included from a.h:3,".
std::string quote_error(const BuildStep& step) {
    std::string text = without_resource_reports(step.output.err);
    while (first_line(text).ends_with(':') || first_line(text).ends_with(',')) {
        text.erase(0, first_line(text).size() + 1);
    }
    return trim(text).empty() ? describe_ending(step.ending) : printable_line(trim(text), k_max_quoted_error_width);
}

std::vector<BuildStep> NativeBuilder::run_steps() const {
    std::vector<BuildStep> steps = compile_all();
    if (std::ranges::none_of(steps, &BuildStep::failed)) {
        steps.push_back(link({}, {}, m_job / "program/eval.out"));
    }
    return steps;
}

bool NativeBuilder::is_without_submission(const BuildStep& step) const {
    const std::set<std::string> submission = m_context.submission_names();
    const auto was_read = [&](const std::string& name) { return step.inputs->contains(name); };
    return step.inputs && !submission.empty() && std::ranges::none_of(submission, was_read);
}

// Why no submission could have been built, or "". A submission can make a compiler say anything, so only what is
// tried without it counts.
std::string NativeBuilder::find_machine_fault(const BuildStep& failed) const {
    if (failed.met_full_disk) {
        return std::string(k_disk_is_full);
    }
    const std::set<std::string> submission = m_context.submission_names();
    Config trial = m_config;
    trial.sources = {{fmt::format("kernelpad-trial.{}", name_of(m_config.lang)), k_trial_source}};
    // The flags may name the task's files.
    trial.headers.insert(trial.headers.end(), m_config.sources.begin(), m_config.sources.end());
    for (SourceFile& file : trial.headers) {
        file.text = submission.contains(file.name) ? "" : file.text;
    }
    write_task(trial, m_job / "trial/task");
    const BuildContext context{trial, m_context.settings, m_context.gpus, m_context.sandbox};
    const BuildStep last = NativeBuilder(context, m_job / "trial/task", m_compiler).run_steps().back();
    const std::string compiler = fmt::format("{} {} on this machine", row_of(m_config.lang).tool, m_compiler.version());
    if (last.failed()) {
        return fmt::format("{} cannot build{} with the task's flags, whatever the submission: {}", compiler,
                           m_arch.empty() ? "" : " for " + m_arch, quote_error(last));
    }
    if (is_without_submission(failed)) {
        return fmt::format("{} fails at {}, which reads nothing of the submission: {}", compiler, failed.action,
                           quote_error(failed));
    }
    return {};
}

Build NativeBuilder::build() {
    const std::vector<BuildStep> steps = run_steps();
    const std::size_t cached = std::ranges::count(steps, true, &BuildStep::cached);
    log_progress(fmt::format("sources: {} compiled, {} from the cache", m_sources.size() - cached, cached));
    const auto failed = std::ranges::find_if(steps, &BuildStep::failed);
    Build build{.compilation = summarise_steps(steps, failed == steps.end() ? nullptr : &*failed),
                .starter = std::make_unique<Starter>(m_context.sandbox, program()),
                .compiler = row_of(m_config.lang).tool,
                .compiler_version = m_compiler.version()};
    build.compilation->nvcc_version = m_compiler.version_text;

    if (failed == steps.end()) {
        build.resources = resources_of(steps);
        add_listings(build);
    } else {
        build.verdict = std::holds_alternative<Cancelled>(failed->ending) ? Verdict::cancelled : Verdict::compile_error;
        build.reason = fmt::format("{} {} while {}", build.compiler, describe_ending(failed->ending), failed->action);
        const bool ended_itself =
            std::holds_alternative<Exited>(failed->ending) || std::holds_alternative<Signalled>(failed->ending);
        const auto is_blameless = [&](const BuildStep& step) { return !step.failed() || is_without_submission(step); };
        if (std::string fault = ended_itself ? find_machine_fault(*failed) : ""; !fault.empty()) {
            build.verdict = Verdict::error;
            build.reason = std::move(fault);
        } else if (std::holds_alternative<TimedOut>(failed->ending) && std::ranges::all_of(steps, is_blameless)) {
            build.verdict = Verdict::error;
            build.reason += ", which reads nothing of the submission; raise KERNELPAD_BUILD_TIMEOUT";
        } else if (!std::holds_alternative<Exited>(failed->ending)) {
            build.compilation->err += build.reason + "\n";
        }
    }
    const auto troubled =
        std::ranges::find_if(steps, [](const BuildStep& step) { return !step.cache_trouble.empty(); });
    if (troubled != steps.end()) {
        build.warnings.push_back("the build cache is not in use: " + troubled->cache_trouble);
    }
    return build;
}

std::vector<BuildStep> NativeBuilder::compile_all() const {
    std::vector<BuildStep> steps(m_sources.size());
    std::atomic<std::size_t> next = 0;
    std::vector<std::future<void>> workers(std::min<std::size_t>(usable_cpus(), steps.size()));
    for (std::future<void>& worker : workers) {
        worker = std::async(std::launch::async, [&] {
            for (std::size_t index = next++; index < steps.size(); index = next++) {
                steps[index] = compile(index);
            }
        });
    }
    for (std::future<void>& worker : workers) {
        worker.get();
    }
    return steps;
}

BuildStep NativeBuilder::compile(std::size_t index) const {
    const SourceFile& source = *m_sources[index];
    const Box box(m_job / fmt::format("compile-{}", index));
    const fs::path object = box.work() / "unit.o";

    BuildStep step{.action = "compiling " + source.name, .argv = compile_flags(m_config, m_arch)};
    step.argv.insert(step.argv.begin(), m_compiler.program);
    step.argv.insert(step.argv.end(), {"-c", as_operand(source.name), "-o", object});

    const std::string key = cache_key(source);
    if (std::optional<CompilerOutput> output = m_cache.fetch(key, object_path(index))) {
        step.output = *std::move(output);
        step.cached = true;
        return step;
    }
    run(box, step, object, object_path(index));
    if (!step.inputs && m_context.settings.cache_bytes > 0 && !step.failed()) {
        step.cache_trouble =
            "this kernel does not show which files a compiler reads (it needs seccomp's notifications)";
    } else if (step.inputs && !step.failed()) {
        try {
            m_cache.store(key, object_path(index), *step.inputs, step.output);
        } catch (const std::runtime_error& error) {
            step.cache_trouble = fmt::format("{}; set KERNELPAD_HOME to a writable folder", error.what());
        }
    }
    return step;
}

BuildStep NativeBuilder::link(const std::set<std::string>& left_out, const std::vector<std::string>& flags,
                              const fs::path& destination) const {
    const Box box(m_job / "link");
    const fs::path linked = box.work() / "eval.out";
    BuildStep step{.action = "linking", .argv = {m_compiler.program}};
    for (std::size_t index = 0; index < m_sources.size(); ++index) {
        if (!left_out.contains(m_sources[index]->name)) {
            step.argv.push_back(object_path(index));
        }
    }
    step.argv.insert(step.argv.end(), flags.begin(), flags.end());
    std::ranges::copy(link_flags(m_config, m_arch), std::back_inserter(step.argv));
    step.argv.insert(step.argv.end(), {"-o", linked});
    run(box, step, linked, destination);
    return step;
}

ConfinedCommand NativeBuilder::compiler_command() const {
    ConfinedCommand command{
        .argv = {m_compiler.program},
        .environment = compiler_variables(m_config),
        .folder = m_task,
        .read_only = {m_task, m_task / k_harness_include_folder},
        .timeout = std::chrono::ceil<std::chrono::seconds>(m_deadline - std::chrono::steady_clock::now()),
        .output_bytes = k_compiler_output_bytes,
    };
    command.read_only.insert(command.read_only.end(), m_config.include_dirs.begin(), m_config.include_dirs.end());
    for (const char* option : {"-I", "-isystem", "-L"}) {
        std::ranges::copy(folders_in_flags(m_config, option), std::back_inserter(command.read_only));
    }
    return command;
}

void NativeBuilder::run(const Box& box, BuildStep& step, const fs::path& product, const fs::path& destination) const {
    ConfinedCommand command = compiler_command();
    command.argv = step.argv;
    std::ranges::copy(step.read_only, std::back_inserter(command.read_only));
    const bool is_after_objects = destination.extension() != ".o";
    if (is_after_objects) {
        command.read_only.push_back(m_job / "objects");
    }
    auto [outcome, inputs] = is_after_objects ? CompilerRun{m_context.sandbox.run(box, command)}
                                              : run_compiler(m_context.sandbox, box, command, m_task);
    step.inputs = std::move(inputs);
    step.output = {std::move(outcome.out), std::move(outcome.err)};
    step.ending =
        std::holds_alternative<TimedOut>(outcome.ending) ? TimedOut{m_context.settings.build_timeout} : outcome.ending;
    if (!step.failed() && !is_plain_file(product)) {
        step.ending = Exited{1};
        step.output.err += "the compiler reported success but wrote no file\n";
    }
    if (step.failed()) {
        step.met_full_disk = is_disk_full(box.root());
    } else {
        // A copy belongs to the runner, so no later sandbox can change it.
        fs::copy_file(product, destination);
        fs::permissions(destination, fs::perms::all & ~(fs::perms::group_write | fs::perms::others_write));
    }
}

std::string NativeBuilder::cache_key(const SourceFile& source) const {
    CacheKey key(m_compiler, m_context.sandbox, compiler_command());
    for (const std::string& flag : compile_flags(m_config, m_arch)) {
        key.add(flag);
    }
    key.add(source.name);
    key.add(source.text);
    return key.hex();
}

std::vector<KernelResources> NativeBuilder::resources_of(const std::vector<BuildStep>& steps) const {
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
    // In the sandbox, because a name can be made to demangle to gigabytes.
    const Box box(m_job / "demangle");
    const ConfinedOutcome outcome = m_context.sandbox.run(
        box, {.argv = argv, .timeout = k_demangle_timeout, .output_bytes = k_compiler_output_bytes});
    const std::vector<std::string_view> names = split_lines(outcome.out);
    for (std::size_t i = 0; names.size() == kernels.size() && i < names.size(); ++i) {
        kernels[i].name = printable_line(names[i], k_max_kernel_name_width);
    }
    return kernels;
}

// Of the submission, or of every source if it is only included.
void NativeBuilder::add_listings(Build& build) const {
    const std::set<std::string> submission = m_context.submission_names();
    const auto is_submission = [&](const SourceFile* source) { return submission.contains(source->name); };
    const bool wants_all = std::ranges::none_of(m_sources, is_submission);
    for (const Emit kind : std::set(m_config.emit.begin(), m_config.emit.end())) {
        build.listings = m_job / "listings";
        for (std::size_t index = 0; index < m_sources.size(); ++index) {
            const bool is_wanted = wants_all || is_submission(m_sources[index]);
            if (const std::string fault = is_wanted ? write_listing(index, kind, build.listings) : ""; !fault.empty()) {
                build.warnings.push_back(
                    fmt::format("there is no {} of {}: {}", name_of(kind), m_sources[index]->name, fault));
            }
        }
    }
}

// Returns why it could not, or "".
std::string NativeBuilder::write_listing(std::size_t index, Emit kind, const fs::path& folder) const {
    const std::string& source = m_sources[index]->name;
    const Box box(m_job / "listing");
    const fs::path listing = box.work() / "listing.txt";
    BuildStep step;
    if (kind != Emit::sass) {
        step.argv = compile_flags(m_config, m_arch);
        step.argv.insert(step.argv.begin(), m_compiler.program);
        std::ranges::copy(listing_flags(m_config), std::back_inserter(step.argv));
        step.argv.insert(step.argv.end(), {as_operand(source), "-o", listing});
    } else if (const std::optional<fs::path> tool = locate_tool("cuobjdump")) {
        // It starts nvdisasm, which lies beside it.
        step.read_only = {tool->parent_path()};
        step.argv = {"/bin/sh",          "-c",   R"(PATH="${0%/*}:$PATH" "$0" -sass "$1" > "$2")", *tool,
                     object_path(index), listing};
    } else {
        return "cuobjdump is not installed on this machine";
    }
    const fs::path destination = folder / fmt::format("{}.{}", source, name_of(kind));
    create_folders(destination.parent_path());
    run(box, step, listing, destination);
    return step.failed() ? quote_error(step) : "";
}

HarnessProgram NativeBuilder::program() const {
    const fs::path prefix = fs::weakly_canonical(m_compiler.program).parent_path().parent_path();
    std::vector<fs::path> libraries = folders_in_flags(m_config, "-L");
    // A stub library is for linking only: the real one comes with the driver.
    std::erase_if(libraries, [](const fs::path& folder) { return contains(folder.native(), "/stubs"); });
    if (prefix != "/usr") {
        libraries.insert(libraries.end(), {prefix / "lib64", prefix / "lib"});
    }

    HarnessProgram program{.command = {.argv = {"./eval.out"},
                                       .read_only = libraries,
                                       .private_folders = m_context.settings.private_folders,
                                       .uses_gpus = required_runtime(m_config) != Runtime::cpu,
                                       .needs_loopback = m_config.multi_gpu},
                           .files = m_job / "program",
                           .start = m_job / "start"};
    m_context.sandbox.copy_private_folders(program.command, Box::copies_of(program.start));
    // The sources are there for a profiler or a run-time compiler to read.
    program.command.read_only.insert(program.command.read_only.end(), {program.files, m_task, m_job / "include"});
    if (!libraries.empty()) {
        const std::vector<std::string> names(libraries.begin(), libraries.end());
        program.command.environment["LD_LIBRARY_PATH"] = fmt::format("{}", fmt::join(names, ":"));
    }
    return program;
}

}  // namespace

Build build_native(const BuildContext& context, const fs::path& task_folder, const Tool& compiler) {
    Build build = NativeBuilder(context, task_folder, compiler).build();
    build.link_alone = [&context, task_folder, compiler](const std::vector<std::string>& flags,
                                                         const fs::path& program) {
        const BuildStep step =
            NativeBuilder(context, task_folder, compiler).link(context.submission_names(), flags, program);
        return step.failed() ? step.output.err + describe_ending(step.ending) : "";
    };
    return build;
}

}  // namespace kernelpad
