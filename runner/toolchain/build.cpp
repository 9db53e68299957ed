#include "runner/toolchain/build.hpp"

#include "runner/toolchain/native_build.hpp"
#include "runner/toolchain/python_build.hpp"

namespace kernelpad {
namespace {

Build missing_tool(const std::string& name) {
    const std::string reason = name + " is not installed on this machine, or not on PATH";
    return {.verdict = Verdict::error,
            .reason = reason,
            .compilation = CompileResult{.command = "which " + name, .err = reason, .exit_code = 1},
            .compiler = name};
}

}  // namespace

ObjectCache BuildContext::cache(const fs::path& task_folder, FileComparison comparison) const {
    return {cache_folder() / "objects", settings.cache_bytes, task_folder, comparison};
}

std::set<std::string> BuildContext::submission_names() const {
    std::vector<const SourceFile*> files;
    for (const auto* some : {&config.sources, &config.headers}) {
        std::ranges::transform(*some, std::back_inserter(files), [](const SourceFile& file) { return &file; });
    }
    // kernelbot does not say which file is the submission. A task may also have the submission under several names.
    const auto submission = std::ranges::find_if(files, [this](const SourceFile* file) {
        return config.submission.empty() ? fs::path(file->name).stem() == "submission"
                                         : file->name == config.submission;
    });
    std::set<std::string> names;
    for (const SourceFile* file : files) {
        if (submission != files.end() && file->text == (*submission)->text) {
            names.insert(file->name);
        }
    }
    return names;
}

Toolchain find_toolchain(Lang lang) {
    const auto or_nothing = [](auto found) { return found ? Toolchain(*std::move(found)) : Toolchain(); };
    return row_of(lang).is_compiled ? or_nothing(find_tool(row_of(lang).tool)) : or_nothing(find_python());
}

void write_task(const Config& config, const fs::path& task_folder) {
    for (const auto* files : {&config.sources, &config.headers}) {
        for (const SourceFile& file : *files) {
            write_file(task_folder / file.name, file.text);
            // What an earlier job built from this file must not look stale.
            fs::last_write_time(task_folder / file.name, k_time_of_sources);
        }
    }
}

Build build_job(const BuildContext& context, const Toolchain& toolchain) {
    const fs::path task_folder = context.sandbox.job_folder() / "task";
    write_task(context.config, task_folder);
    if (const auto* python = std::get_if<PythonInstall>(&toolchain)) {
        return build_python(context, task_folder, *python);
    }
    if (const auto* compiler = std::get_if<Tool>(&toolchain)) {
        return build_native(context, task_folder, *compiler);
    }
    return missing_tool(row_of(context.config.lang).tool);
}

}  // namespace kernelpad
