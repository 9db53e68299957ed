#include "runner/toolchain/build.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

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

// Not even a rename leaves the time of change as it was.
std::string link_stamp(const fs::path& link) {
    struct stat status{};
    lstat(link.c_str(), &status);
    return fmt::format("{} {} {}", status.st_ino, status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
}

void mirror(const fs::path& from, const fs::path& to, const fs::path& copied_file, TaskLinks& links) {
    for (const fs::path& entry : fs::directory_iterator(from)) {
        const fs::path twin = to / entry.filename();
        if (!fs::is_directory(fs::symlink_status(twin)) || !is_within(copied_file.parent_path(), entry)) {
            remove_tree(twin);
        }
        if (entry == copied_file) {
            // Python and build tools go by its time.
            copy_untrusted(entry, twin);
        } else if (is_within(copied_file, entry)) {
            fs::create_directory(twin);
            mirror(entry, twin, copied_file, links);
        } else {
            links.add(entry, twin);
        }
    }
}

}  // namespace

ObjectCache BuildContext::cache(const fs::path& task_folder) const {
    return {cache_folder() / "objects", settings.cache_bytes, task_folder};
}

std::set<std::string> BuildContext::submission_names() const {
    std::vector<const SourceFile*> files;
    for (const auto* some : {&config.sources, &config.headers}) {
        std::ranges::transform(*some, std::back_inserter(files), [](const SourceFile& file) { return &file; });
    }
    // kernelbot does not say which it is. A task may also have it under several names.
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

void TaskLinks::add(const fs::path& target, const fs::path& link) {
    fs::create_symlink(target, link);
    m_stamps[link] = link_stamp(link);
}

std::string TaskLinks::find_replaced() const {
    const auto replaced =
        std::ranges::find_if(m_stamps, [](const auto& link) { return link_stamp(link.first) != link.second; });
    return replaced == m_stamps.end() ? "" : replaced->first.filename();
}

TaskLinks HarnessProgram::furnish(const Box& box) const {
    copy_untrusted(start, box.root());
    TaskLinks links;
    mirror(files, box.work(), copied_file, links);
    return links;
}

Toolchain find_toolchain(Lang lang) {
    const auto or_nothing = [](auto found) { return found ? Toolchain(*std::move(found)) : Toolchain(); };
    switch (lang) {
    case Lang::py:
        return or_nothing(find_python());
    case Lang::cu:
    case Lang::hip:
    case Lang::cpp:
        return or_nothing(find_tool(row_of(lang).tool));
    }
    unreachable();
}

void write_task(const Config& config, const fs::path& task_folder) {
    for (const auto* files : {&config.sources, &config.headers}) {
        for (const SourceFile& file : *files) {
            write_file(task_folder / file.name, file.text);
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
