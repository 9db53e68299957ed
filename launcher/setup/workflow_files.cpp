#include "launcher/setup/workflow_files.hpp"

#include <fmt/format.h>

#include "common/base/error.hpp"
#include "common/text/ascii.hpp"
#include "common/text/text.hpp"

namespace kernelpad {
namespace {

struct PlannedFile {
    EmbeddedFile file;
    FileOutcome outcome;
};

void check_source(std::string_view source) {
    const std::vector<std::string_view> halves = split(source, '@');
    const std::vector<std::string_view> names = split(halves.front(), '/');
    if (halves.size() != 2 || names.size() != 2 || !is_alphanumeric(names[0], "_.-") ||
        !is_alphanumeric(names[1], "_.-") || !is_alphanumeric(halves[1], "_.-/+")) {
        throw bad_input(fmt::format("the source '{}' is not of the form OWNER/REPO@REF", source),
                        "name a repository that holds kernelpad's source, and a commit, tag or branch of it");
    }
    // Git abbreviates to seven digits at least.
    const std::string_view ref = halves[1];
    if (ref.size() >= 7 && ref.size() < 40 &&
        ref.find_first_not_of("0123456789abcdefABCDEF") == std::string_view::npos) {
        throw bad_input(fmt::format("'{}' looks like a short commit hash, which GitHub cannot fetch", ref),
                        fmt::format("give all 40 digits, from `git rev-parse {0}`, or refs/tags/{0} for a tag", ref));
    }
}

// Actions does not follow links to workflows, and writing through one could leave the repository.
void require_plain_path(const fs::path& repository, const fs::path& name) {
    fs::path path = repository;
    for (const fs::path& part : name) {
        path /= part;
        const bool is_last = path == repository / name;
        const fs::file_status status = fs::symlink_status(path);
        if (fs::exists(status) && !(is_last ? fs::is_regular_file(status) : fs::is_directory(status))) {
            throw bad_input(fmt::format("{} is not a plain {}", path.string(), is_last ? "file" : "folder"),
                            "move it out of the way");
        }
    }
}

PlannedFile plan_file(const fs::path& repository, const EmbeddedFile& file, bool may_replace) {
    require_plain_path(repository, file.name);
    const fs::path path = repository / file.name;
    if (!fs::exists(path)) {
        return {file, FileOutcome::created};
    }
    if (fs::file_size(path) == file.bytes.size() && read_file(path, file.bytes.size()) == file.bytes) {
        return {file, FileOutcome::unchanged};
    }
    return {file, may_replace ? FileOutcome::replaced : FileOutcome::kept};
}

}  // namespace

std::vector<InstalledFile> install_workflows(const fs::path& repository, const InstallOptions& options) {
    if (!fs::is_directory(repository)) {
        throw bad_input(fmt::format("{} is not a folder", repository.string()), "name the root of a repository");
    }
    std::vector<PlannedFile> plan;
    for (const EmbeddedFile& file : workflow_files()) {
        plan.push_back(plan_file(repository, file, options.replace_changed));
    }
    const std::string pin = options.source.value_or("") + "\n";
    if (options.source) {
        check_source(*options.source);
        plan.push_back(plan_file(repository, {k_source_pin_file, pin}, true));
    }

    std::vector<InstalledFile> installed;
    for (const auto& [file, outcome] : plan) {
        if (outcome == FileOutcome::created || outcome == FileOutcome::replaced) {
            write_file(repository / file.name, file.bytes);
        }
        installed.push_back({std::string(file.name), outcome});
    }
    return installed;
}

}  // namespace kernelpad
