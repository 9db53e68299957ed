#include "runner/toolchain/build.hpp"

#include "runner/toolchain/compiler.hpp"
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

ObjectCache BuildContext::cache(const fs::path& task_folder) const {
    return {cache_folder() / "objects", settings.cache_bytes, task_folder};
}

void HarnessProgram::furnish(const Box& box) const {
    for (const fs::directory_entry& entry : fs::directory_iterator(files)) {
        fs::create_symlink(entry.path(), box.work() / entry.path().filename());
    }
    copy_untrusted(home, box.home());
}

Toolchain find_toolchain(Lang lang) {
    const auto or_nothing = [](auto found) { return found ? Toolchain(*std::move(found)) : Toolchain(); };
    return lang == Lang::py ? or_nothing(find_python()) : or_nothing(find_tool(compiler_name(lang)));
}

Build build_job(const BuildContext& context, const Toolchain& toolchain) {
    const fs::path task_folder = context.sandbox.job_folder() / "task";
    for (const auto* files : {&context.config.sources, &context.config.headers}) {
        for (const SourceFile& file : *files) {
            write_file(task_folder / file.name, file.text);
        }
    }
    if (const auto* python = std::get_if<PythonInstall>(&toolchain)) {
        return build_python(context, task_folder, *python);
    }
    if (const auto* compiler = std::get_if<Tool>(&toolchain)) {
        return build_native(context, task_folder, *compiler);
    }
    return missing_tool(compiler_name(context.config.lang));
}

}  // namespace kernelpad
