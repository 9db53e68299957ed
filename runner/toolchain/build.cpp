#include "runner/toolchain/build.hpp"

#include "runner/toolchain/native_build.hpp"
#include "runner/toolchain/python_build.hpp"

namespace kernelpad {

void HarnessProgram::furnish(const Box& box) const {
    for (const fs::directory_entry& entry : fs::directory_iterator(files)) {
        fs::create_symlink(entry.path(), box.work() / entry.path().filename());
    }
    copy_untrusted(home, box.home());
}

Build missing_tool(const std::string& name) {
    const std::string reason = name + " is not installed on this machine, or not on PATH";
    return {.verdict = Verdict::error,
            .reason = reason,
            .compilation = CompileResult{.command = "which " + name, .err = reason, .exit_code = 1},
            .compiler = name};
}

Build build_job(const BuildContext& context) {
    const fs::path task_folder = context.sandbox.job_folder() / "task";
    for (const auto* files : {&context.config.sources, &context.config.headers}) {
        for (const SourceFile& file : *files) {
            write_file(task_folder / file.name, file.text);
        }
    }
    return context.config.lang == Lang::py ? build_python(context, task_folder) : build_native(context, task_folder);
}

}  // namespace kernelpad
