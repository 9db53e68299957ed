#include <algorithm>
#include <memory>

#include "launcher/cli/shared_flags.hpp"
#include "launcher/cli/verbs.hpp"
#include "launcher/setup/machine_checks.hpp"
#include "launcher/setup/repository_checks.hpp"

namespace kernelpad {
namespace {

struct DoctorOptions {
    SettingFlags settings;
    std::optional<std::string> gpu;
    bool local = false;
};

// Jobs that go through GitHub run elsewhere, so nothing that this machine lacks can stop them.
CheckResults check_launching_machine() {
    CheckResults results = check_machine(std::nullopt);
    for (CheckResult& result : results) {
        result.severity = std::min(result.severity, Severity::warning);
    }
    return results;
}

ExitCode run_doctor(const DoctorOptions& options, Console& console) {
    const Settings settings = load_settings(options.settings);
    console.warn(settings.warnings);
    const std::optional<Gpu> gpu = options.gpu ? std::optional(find_gpu(settings.gpus, *options.gpu)) : std::nullopt;

    CheckResults github;
    if (!options.local) {
        console.status("checking GitHub");
        github = check_repository(settings, gpu, [&console](std::string_view text) { console.status(text); });
    }
    console.status("checking this machine");
    const CheckResults machine = options.local ? check_machine(gpu) : check_launching_machine();
    const bool is_ready = !has_problem(github) && !has_problem(machine);

    if (console.wants_json()) {
        const auto as_json = [](const CheckResult& result) { return to_json(result); };
        console.print_json(json::object{
            {"success", is_ready}, {"github", json_array(github, as_json)}, {"machine", json_array(machine, as_json)}});
    } else {
        console.print(options.local ? "" : "GitHub\n" + to_text(github) + "\n");
        console.print("This machine, for --local\n" + to_text(machine));
        console.print(is_ready ? "\nNo problem found.\n" : "\nJobs cannot run until the problems above are cured.\n");
    }
    return is_ready ? ExitCode::passed : ExitCode::not_carried_out;
}

}  // namespace

Action verbs::doctor(Flags& flags) {
    const auto options = std::make_shared<DoctorOptions>();
    flags.option("--gpu", "NAME", options->gpu, "Check for this GPU alone, and insist on what it needs");
    flags.flag("--local", options->local, "Check only this machine, as for a dry run or a self-hosted runner");
    add_github_flags(flags, options->settings);
    flags.examples({"kernelpad doctor --repo my-org/kernels", "kernelpad doctor --local --gpu MI300"});
    return [options](Console& console) { return run_doctor(*options, console); };
}

}  // namespace kernelpad
