#include "launcher/task/new_task.hpp"

#include <map>

#include <fmt/core.h>

#include "common/base/embedded.hpp"
#include "common/text/text.hpp"

namespace kernelpad {

std::span<const EmbeddedFile> new_task_files();

namespace {

// Returns the files by their names. Compiled languages share all but the submission.
std::map<std::string, std::string> files_of_new_task(Lang lang) {
    const Language& language = row_of(lang);
    const char* gpu = language.runtime == Runtime::cuda   ? "NVIDIA"
                      : language.runtime == Runtime::rocm ? "MI300"
                                                          : "CPU";
    std::map<std::string, std::string> files;
    for (const EmbeddedFile& file : new_task_files()) {
        fs::path path = file.name;
        if (path.stem() == "eval") {
            path.replace_extension(language.name);
        }
        const bool is_others = path.stem() == "submission" && path.extension() != fmt::format(".{}", language.name);
        if (path.parent_path() == (language.is_compiled ? "native" : language.name) && !is_others) {
            files[path.filename()] = replace_all(replace_all(file.bytes, "$LANG", language.name), "$GPU", gpu);
        }
    }
    return files;
}

}  // namespace

std::vector<std::string> write_new_task(const fs::path& folder, Lang lang) {
    const std::map<std::string, std::string> files = files_of_new_task(lang);
    std::error_code unreachable;
    if (fs::exists(folder, unreachable) && !fs::is_directory(folder, unreachable)) {
        throw bad_input(fmt::format("{} is not a folder", folder.string()));
    }
    std::vector<std::string> names;
    for (const auto& [name, text] : files) {
        if (fs::exists(fs::symlink_status(folder / name, unreachable))) {
            throw bad_input(fmt::format("{} exists already", (folder / name).string()), "name a new folder");
        }
        names.push_back(name);
    }
    for (const auto& [name, text] : files) {
        write_file(folder / name, text);
    }
    return names;
}

}  // namespace kernelpad
