#include <algorithm>
#include <memory>

#include <fmt/format.h>

#include "common/job/sealed_payload.hpp"
#include "launcher/cli/verbs.hpp"
#include "launcher/setup/workflow_files.hpp"

namespace kernelpad {
namespace {

struct InitOptions {
    std::optional<std::string> folder;
    InstallOptions install;
};

void print_installed(const std::vector<InstalledFile>& files, Console& console) {
    if (!console.wants_json()) {
        for (const InstalledFile& file : files) {
            console.print(fmt::format("{:<10} {}\n", name_of(file.outcome), file.name));
        }
        return;
    }
    json::array list;
    for (const InstalledFile& file : files) {
        list.push_back(json::object{{"path", file.name}, {"outcome", name_of(file.outcome)}});
    }
    console.print_json(json::object{{"files", std::move(list)}});
}

ExitCode run_init(const InitOptions& options, Console& console) {
    const fs::path root = options.folder.value_or(".");
    const std::vector<InstalledFile> files = install_workflows(root, options.install);
    print_installed(files, console);

    if (std::ranges::count(files, FileOutcome::kept, &InstalledFile::outcome) > 0) {
        console.note("The files marked 'kept' differ from this version's. --force replaces them.");
    }
    if (!fs::exists(root / ".git")) {
        console.note("This folder is not the root of a git repository, the only place where GitHub looks.");
    }
    if (!fs::exists(root / k_source_pin_file)) {
        console.note("Each runner machine needs kernelpad-runner on PATH. With --source the workflows fetch it.");
    }
    console.note(fmt::format("To keep sources and seeds out of GitHub's logs, run this once and keep the key:\n  {}",
                             k_key_command));
    console.note("Push the files to the default branch, then run `kernelpad doctor`.");
    return ExitCode::passed;
}

}  // namespace

Action verbs::init(Flags& flags) {
    const auto options = std::make_shared<InitOptions>();
    flags.argument("FOLDER", options->folder, "The repository's root (default: here)");
    flags.option("--source", "OWNER/REPO@REF", options->install.source,
                 "Where the workflows fetch kernelpad's source, on a machine that does not have it installed");
    flags.flag("--force", options->install.replace_changed, "Replace files that differ from this version's");
    flags.examples({"kernelpad init", "kernelpad init ../kernels --source my-org/kernelpad@v0.1.0"});
    return [options](Console& console) { return run_init(*options, console); };
}

}  // namespace kernelpad
