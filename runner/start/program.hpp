#pragma once

#include <map>
#include <string>

#include "runner/sandbox/sandbox.hpp"

namespace kernelpad {

// Returns a text that changes whenever the file or symlink is written, replaced or even renamed.
[[nodiscard]] std::string change_stamp(const fs::path& path);

// The working folder's links to the task's files. That folder is writable, so they can only be checked afterwards.
class TaskLinks {
public:
    void add(const fs::path& target, const fs::path& link);
    // The name of a file whose link was replaced, even for a while, or "".
    [[nodiscard]] std::string find_replaced() const;

private:
    std::map<fs::path, std::string> m_stamps;
};

// What a build leaves for the stages to start.
struct HarnessProgram {
    // Lacks the harness's arguments and all that belongs to one stage.
    ConfinedCommand command;
    // Merged in last, so that they come before a profiler's.
    Environment startup_variables;
    // Read-only. The working folder starts with a symlink to each of its entries.
    fs::path files;
    // The one of them that is copied instead, so that it has a writable folder around it; or none.
    fs::path copied_file;
    // Laid out as a box, whose folders start as they are here.
    fs::path start;

    // The box has the same path every time, so what was built in one start is still fresh in the next.
    [[nodiscard]] fs::path box_path() const { return files.parent_path() / "box"; }
    // Read-only. It holds the cases of the stage that is running.
    [[nodiscard]] fs::path cases_folder() const { return files.parent_path() / "cases"; }
    // Into the working folder.
    [[nodiscard]] TaskLinks link_files(const Box& box) const;
};

// Writes what every Python process of a job runs first (python/), and has the program use it. `main` is its harness.
void add_python_hooks(HarnessProgram& program, const fs::path& folder, const fs::path& main);

}  // namespace kernelpad
