#pragma once

#include <map>
#include <string>

#include "runner/sandbox/sandbox.hpp"

namespace kernelpad {

// Returns a text that changes whenever the file or symlink is written, replaced or even renamed.
[[nodiscard]] std::string change_stamp(const fs::path& path);

// The symlinks from the working folder to the task's files. A submission can write that folder, so the runner cannot
// stop it from replacing one, and checks them after the run.
class TaskLinks {
public:
    void add(const fs::path& target, const fs::path& link);
    // Returns the name of a file whose link was replaced, even for a while, or "".
    [[nodiscard]] std::string find_replaced() const;

private:
    std::map<fs::path, std::string> m_stamps;
};

// What a build leaves for the stages to start.
struct HarnessProgram {
    // Each stage adds the harness's arguments and its own variables to this command.
    ConfinedCommand command;
    // These are merged in last, so that in a search path they come before a profiler's.
    Environment startup_variables;
    // The read-only folder of the program's files. The working folder starts with a symlink to each of its entries.
    fs::path files;
    // This one file, if any, is copied and not linked, so that it can write beside itself.
    fs::path copied_file;
    // This folder is laid out as a box, and each start begins with a copy of it.
    fs::path start;

    // The box has the same path every time, so what was built in one start is still fresh in the next.
    [[nodiscard]] fs::path box_path() const { return files.parent_path() / "box"; }
    // This read-only folder holds the cases of the stage that is running.
    [[nodiscard]] fs::path cases_folder() const { return files.parent_path() / "cases"; }
    // Links the program's files into the box's working folder.
    [[nodiscard]] TaskLinks link_files(const Box& box) const;
};

// Writes the scripts of python/ into `folder`, and makes every Python process of the program run them first. `main` is
// the program's harness.
void add_python_hooks(HarnessProgram& program, const fs::path& folder, const fs::path& main);

}  // namespace kernelpad
