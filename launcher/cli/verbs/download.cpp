#include <fmt/format.h>

#include "launcher/cli/run_flags.hpp"
#include "launcher/cli/service_flags.hpp"
#include "launcher/cli/verbs.hpp"

namespace kernelpad {
namespace {

struct DownloadFlags {
    RunFlags run;
    std::optional<std::string> server;
    std::string artifact;
    std::optional<std::string> file;
    std::optional<std::string> folder;
};

void check_download_flags(const DownloadFlags& flags, const Console& console) {
    if (flags.file.has_value() == flags.folder.has_value()) {
        throw bad_input("give either --file or --dir",
                        "--file PATH prints one file of the artifact; --dir DIR unpacks all of them");
    }
    if (flags.file && console.wants_json()) {
        throw bad_input("--file prints the file itself, so it cannot go with --json");
    }
    std::error_code absent;
    if (flags.folder &&
        (flags.folder->empty() || (fs::exists(*flags.folder, absent) && !fs::is_directory(*flags.folder, absent)))) {
        throw bad_input(fmt::format("--dir '{}' is not a folder", *flags.folder));
    }
}

ExitCode download_artifact(const DownloadFlags& flags, Console& console) {
    check_download_flags(flags, console);
    RunHandle run(flags.run, console, flags.server);
    if (flags.file) {
        run.stream_file(flags.artifact, *flags.file, [&console](std::string_view bytes) { console.print(bytes); });
        return ExitCode::passed;
    }
    const std::vector<std::string> files = run.extract(flags.artifact, *flags.folder);
    if (console.wants_json()) {
        console.print_json({{"dir", *flags.folder}, {"files", json::array(files.begin(), files.end())}});
    } else {
        console.note(
            fmt::format("unpacked {} file{} into {}", files.size(), files.size() == 1 ? "" : "s", *flags.folder));
    }
    return ExitCode::passed;
}

}  // namespace

Action verbs::download(Flags& flags) {
    const auto target = std::make_shared<DownloadFlags>();
    add_run_flags(flags, target->run);
    flags.argument("NAME", target->artifact, "The artifact's name, which picks the newest of several, or its id");
    flags.option("--file", "PATH", target->file, "Write this one file of the artifact to stdout");
    flags.option("--dir", "DIR", target->folder, "Unpack all files into this folder");
    add_server_flag(flags, target->server, "RUN is the id or link of a job of this service");
    flags.examples({"kernelpad download 20471130582 run-result --file result.json",
                    "kernelpad download --local 7 profile-data --dir profile",
                    "kernelpad download @last build-output --dir build --server https://kernels.example.org"});
    return [target](Console& console) { return download_artifact(*target, console); };
}

}  // namespace kernelpad
