#include "runner/toolchain/build.hpp"

#include "runner/toolchain/build_cause.hpp"
#include "runner/toolchain/job_files.hpp"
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
    return JobFiles(config).submission_names();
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
        return with_cause(build_python(context, task_folder, *python), context.config);
    }
    if (const auto* compiler = std::get_if<Tool>(&toolchain)) {
        return with_cause(build_native(context, task_folder, *compiler), context.config);
    }
    return missing_tool(row_of(context.config.lang).tool);
}

}  // namespace kernelpad
