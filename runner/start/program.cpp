#include "runner/start/program.hpp"

#include <algorithm>
#include <span>

#include <fmt/format.h>
#include <sys/stat.h>

#include "common/base/embedded.hpp"

namespace kernelpad {

std::span<const EmbeddedFile> start_scripts();

namespace {

void mirror(const fs::path& from, const fs::path& to, const fs::path& copied_file, TaskLinks& links) {
    for (const fs::path& entry : fs::directory_iterator(from)) {
        const fs::path twin = to / entry.filename();
        if (!fs::is_directory(fs::symlink_status(twin)) || !is_within(copied_file.parent_path(), entry)) {
            remove_tree(twin);
        }
        if (entry == copied_file) {
            // The copy keeps its time of modification, by which Python and build tools decide what is stale.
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

std::string change_stamp(const fs::path& path) {
    struct stat status{};
    lstat(path.c_str(), &status);
    return fmt::format("{} {} {}", status.st_ino, status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
}

void TaskLinks::add(const fs::path& target, const fs::path& link) {
    fs::create_symlink(target, link);
    m_stamps[link] = change_stamp(link);
}

std::string TaskLinks::find_replaced() const {
    const auto replaced =
        std::ranges::find_if(m_stamps, [](const auto& link) { return change_stamp(link.first) != link.second; });
    return replaced == m_stamps.end() ? "" : replaced->first.filename();
}

TaskLinks HarnessProgram::link_files(const Box& box) const {
    TaskLinks links;
    mirror(files, box.work(), copied_file, links);
    return links;
}

void add_python_hooks(HarnessProgram& program, const fs::path& folder, const fs::path& main) {
    for (const EmbeddedFile& script : start_scripts()) {
        write_file(folder / script.name, script.bytes);
    }
    program.command.read_only.push_back(folder);
    program.startup_variables = {{"PYTHONPATH", folder}, {"KERNELPAD_HARNESS", main}};
}

}  // namespace kernelpad
