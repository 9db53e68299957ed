#include "runner/toolchain/native_steps.hpp"

#include <algorithm>
#include <array>
#include <future>

#include <fmt/format.h>

#include "common/text/text.hpp"
#include "common/text/utf8.hpp"
#include "runner/harness/embedded_headers.hpp"
#include "runner/system/host.hpp"
#include "runner/toolchain/cache_key.hpp"
#include "runner/toolchain/compiler.hpp"
#include "runner/toolchain/resources.hpp"
#include "runner/toolchain/unused_macros.hpp"

namespace kernelpad {
namespace {

constexpr std::size_t k_max_quoted_error_width = 500;
constexpr std::array k_header_extensions{".h", ".hpp", ".hh", ".cuh", ".inl", ".inc"};

// Returns the folders that the job asks to read.
std::vector<fs::path> named_folders(const Config& config) {
    std::vector<fs::path> folders(config.include_dirs.begin(), config.include_dirs.end());
    for (const char* option : {"-I", "-isystem", "-L"}) {
        std::ranges::copy(folders_in_flags(config, option), std::back_inserter(folders));
    }
    return folders;
}

// The sender could check only the names of the folders. Where their symlinks lead is known on this machine alone.
void refuse_folders_not_allowed(const Config& config, const Sandbox& sandbox, const Tool& compiler) {
    if (config.allowed_folders.empty()) {
        return;
    }
    const View shown_anyway = sandbox.view_for({.argv = {compiler.program}});
    for (const fs::path& folder : named_folders(config)) {
        std::error_code missing;
        const fs::path real = folder.is_absolute() ? fs::canonical(folder, missing) : fs::path();
        const auto holds_it = [&](const std::string& allowed) {
            const fs::path real_allowed = fs::canonical(allowed, missing);
            return !missing && is_within(real, real_allowed);
        };
        if (!real.empty() && !shown_anyway.covers(real) && std::ranges::none_of(config.allowed_folders, holds_it)) {
            throw failure(
                fmt::format("the folder '{}' leads out of the folders that this job may read", folder.native()),
                "put the files into the job, or ask the operator for --user-folder");
        }
    }
}

}  // namespace

std::string quote_error(const BuildStep& step) {
    std::string text = without_resource_reports(step.output.err);
    // Some lines only lead up to the error: "In file included from a.h:3,".
    while (first_line(text).ends_with(':') || first_line(text).ends_with(',')) {
        text.erase(0, first_line(text).size() + 1);
    }
    return trim(text).empty() ? describe_ending(step.ending) : printable_line(trim(text), k_max_quoted_error_width);
}

NativeSteps::NativeSteps(const BuildContext& context, const fs::path& task_folder, Tool compiler)
    : m_context(context),
      m_config(context.config),
      m_job(task_folder.parent_path()),
      m_task(task_folder),
      m_compiler(std::move(compiler)),
      m_arch(target_arch(context.config, context.gpus)),
      m_cache(context.cache(task_folder)),
      m_deadline(context.sandbox.device().now() + context.settings.build_timeout) {
    refuse_folders_not_allowed(m_config, context.sandbox, m_compiler);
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
    write_file(m_job / "objects/stack-dump.o", stack_dump_files().front().bytes);
    fs::create_directory(m_job / "program");
}

std::vector<BuildStep> NativeSteps::compile_and_link() const {
    std::vector<BuildStep> steps = compile_all();
    if (std::ranges::none_of(steps, &BuildStep::failed)) {
        steps.push_back(link({}, {}, m_job / "program/eval.out"));
    }
    return steps;
}

bool NativeSteps::is_without_submission(const BuildStep& step) const {
    const std::set<std::string> submission = m_context.submission_names();
    const auto was_read = [&](const std::string& name) { return step.inputs->contains(name); };
    return step.inputs && !submission.empty() && std::ranges::none_of(submission, was_read);
}

bool NativeSteps::task_is_without_submission(const std::vector<BuildStep>& steps) const {
    const std::set<std::string> submission = m_context.submission_names();
    for (std::size_t index = 0; index < m_sources.size(); ++index) {
        if (!submission.contains(m_sources[index]->name) && !is_without_submission(steps[index])) {
            return false;
        }
    }
    return true;
}

std::vector<BuildStep> NativeSteps::compile_all() const {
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

std::vector<std::string> NativeSteps::flags_with(std::vector<Define> defines) const {
    Config config = m_config;
    config.defines = std::move(defines);
    return compile_flags(config, m_arch);
}

std::vector<std::string> NativeSteps::flags_for(std::size_t index) const {
    const std::set<std::string> submission = m_context.submission_names();
    const auto is_submission = [&](const SourceFile* source) { return submission.contains(source->name); };
    // A submission that is a header is compiled as a part of the task's sources.
    if (m_context.settings.cache_bytes == 0 || is_submission(m_sources[index]) ||
        std::ranges::none_of(m_sources, is_submission)) {
        return compile_flags(m_config, m_arch);
    }
    std::vector<std::string_view> texts;
    for (const auto* files : {&m_config.sources, &m_config.headers}) {
        for (const SourceFile& file : *files) {
            texts.push_back(is_submission(&file) ? std::string_view() : file.text);
        }
    }
    std::vector<std::string> words = flags_with({});
    for (const auto& [name, value] : m_context.sandbox.environment()) {
        words.push_back(value);
    }
    const auto try_preprocessor = [&](const std::vector<Define>& defines, const std::string& header) {
        return preprocesses(index, defines, header);
    };
    return flags_with(macros_in_use(m_config.defines, texts, words, try_preprocessor));
}

bool NativeSteps::preprocesses(std::size_t index, const std::vector<Define>& defines, const std::string& header) const {
    const Box box(m_job / fmt::format("preprocess-{}", index));
    const fs::path header_file = box.work() / "first.h";
    const fs::path answer = m_job / "objects" / fmt::format("{}.preprocesses", index);
    std::vector<std::string> argv = preprocessing_flags(m_config, header_file.lexically_relative(m_task));
    std::ranges::copy(flags_with(defines), std::back_inserter(argv));
    argv.push_back(header);
    const std::string key = cache_key(*m_sources[index], argv);
    argv.pop_back();
    if (const std::optional<CacheHit> hit = m_cache.fetch(key, answer)) {
        return fs::file_size(answer) > 0;
    }

    write_file(header_file, header);
    ConfinedCommand command = compiler_command();
    command.argv.insert(command.argv.end(), argv.begin(), argv.end());
    command.argv.insert(command.argv.end(), {as_operand(m_sources[index]->name), "-o", box.work() / "preprocessed"});
    const auto [outcome, inputs] = run_compiler(m_context.sandbox, box, command, m_task);
    // A name that the compiler has defined itself only draws a warning.
    const bool went_well = exited_cleanly(outcome.ending) && !contains(outcome.err, "first.h");
    try {
        if (inputs && std::holds_alternative<Exited>(outcome.ending)) {
            write_file(answer, went_well ? "yes" : "");
            m_cache.store(key, answer, *inputs, {});
        }
    } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): storing the object reports it.
    }
    return went_well;
}

BuildStep NativeSteps::compile(std::size_t index) const {
    const SourceFile& source = *m_sources[index];
    const Box box(m_job / fmt::format("compile-{}", index));
    const fs::path object = box.work() / "unit.o";

    BuildStep step{.action = "compiling " + source.name, .argv = flags_for(index)};
    const std::string key = cache_key(source, step.argv);
    step.argv.insert(step.argv.begin(), m_compiler.program);
    step.argv.insert(step.argv.end(), {"-c", as_operand(source.name), "-o", object});

    if (std::optional<CacheHit> hit = m_cache.fetch(key, object_path(index))) {
        step.output = std::move(hit->output);
        step.inputs = std::move(hit->inputs);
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

BuildStep NativeSteps::link(const std::set<std::string>& left_out, const std::vector<std::string>& flags,
                            const fs::path& destination) const {
    const Box box(m_job / "link");
    const fs::path linked = box.work() / "eval.out";
    BuildStep step{.action = "linking", .argv = {m_compiler.program}, .is_link = true};
    for (std::size_t index = 0; index < m_sources.size(); ++index) {
        if (!left_out.contains(m_sources[index]->name)) {
            step.argv.push_back(object_path(index));
        }
    }
    step.argv.push_back(m_job / "objects/stack-dump.o");
    step.argv.insert(step.argv.end(), flags.begin(), flags.end());
    std::ranges::copy(link_flags(m_config, m_arch), std::back_inserter(step.argv));
    step.argv.insert(step.argv.end(), {"-o", linked});
    run(box, step, linked, destination);
    return step;
}

ConfinedCommand NativeSteps::compiler_command() const {
    ConfinedCommand command{
        .argv = {m_compiler.program},
        .environment = compiler_variables(m_config),
        .folder = m_task,
        .read_only = {m_task, m_task / k_harness_include_folder},
        .timeout = std::chrono::ceil<std::chrono::seconds>(m_deadline - m_context.sandbox.device().now()),
        .output_bytes = k_compiler_output_bytes,
    };
    std::ranges::copy(named_folders(m_config), std::back_inserter(command.read_only));
    return command;
}

void NativeSteps::run(const Box& box, BuildStep& step, const fs::path& product, const fs::path& destination) const {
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

std::string NativeSteps::cache_key(const SourceFile& source, const std::vector<std::string>& flags) const {
    CacheKey key(m_compiler, m_context.sandbox, compiler_command());
    for (const std::string& flag : flags) {
        key.add(flag);
    }
    key.add(source.name);
    key.add(source.text);
    return key.hex();
}

std::string NativeSteps::write_listing(std::size_t index, Emit kind, const fs::path& folder) const {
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
        // cuobjdump starts nvdisasm, which lies beside it.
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

}  // namespace kernelpad
