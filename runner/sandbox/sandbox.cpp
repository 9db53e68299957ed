#include "runner/sandbox/sandbox.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <pwd.h>
#include <unistd.h>

#include "common/text/utf8.hpp"
#include "runner/sandbox/bubblewrap.hpp"
#include "runner/sandbox/control_group.hpp"
#include "runner/sandbox/landlock.hpp"
#include "runner/sandbox/nobody.hpp"
#include "runner/sandbox/obstacles.hpp"
#include "runner/sandbox/resident_sandbox.hpp"
#include "runner/sandbox/variables.hpp"
#include "runner/sandbox/watchdog.hpp"
#include "runner/system/gpu.hpp"
#include "runner/system/host.hpp"

namespace kernelpad {
namespace {

constexpr std::chrono::seconds k_trial_timeout{60};
constexpr std::string_view k_basic_needs =
    "the runner needs /bin/sh, a mounted /proc, a writable /dev/shm, and a TMPDIR in which programs may run";
constexpr std::string_view k_sandbox_hosts = "127.0.0.1 localhost kernelpad\n::1 localhost\n";

// Python submissions compile as they run, so every command gets the compilers.
constexpr std::array k_build_tools{"g++", "gcc", "c++", "cc", "nvcc", "hipcc", "ninja"};
constexpr std::array k_prefix_variables{"CUDA_HOME", "CUDA_PATH", "CUTLASS_PATH", "ROCM_PATH", "ROCM_HOME", "HIP_PATH"};
constexpr std::array k_folder_variables{"LD_LIBRARY_PATH",    "LIBRARY_PATH",   "CPATH",
                                        "C_INCLUDE_PATH",     "HIP_CLANG_PATH", "CPLUS_INCLUDE_PATH",
                                        "HIP_DEVICE_LIB_PATH"};

std::vector<fs::path> secret_paths(const fs::path& job_folder) {
    std::vector<fs::path> secrets{job_folder, fs::current_path(), cache_folder(), state_folder()};
    for (const char* name :
         {"HOME", "GITHUB_WORKSPACE", "GITHUB_EVENT_PATH", "RUNNER_TEMP", "KERNELPAD_LEASE_FOLDER"}) {
        if (const std::optional<std::string> path = get_env(name)) {
            secrets.emplace_back(*path);
        }
    }
    // The home of a system account may be /usr/sbin or /bin.
    const passwd* account = getpwuid(geteuid());
    if (account != nullptr && (account->pw_uid == 0 || account->pw_uid >= 1000)) {
        secrets.emplace_back(account->pw_dir);
    }
    return secrets;
}

View common_view(const RunnerSettings& settings, const Environment& environment, const fs::path& job_folder) {
    View view(secret_paths(job_folder));
    view.add_system();
    std::vector<std::string> tools(k_build_tools.begin(), k_build_tools.end());
    for (const char* name : {"CC", "CXX", "NVCC_CCBIN"}) {
        if (environment.contains(name)) {
            tools.push_back(environment.at(name));
        }
    }
    for (const std::string& tool : tools) {
        if (const std::optional<fs::path> program = find_program(tool)) {
            view.add_program(*program);
        }
    }
    for (const char* name : k_prefix_variables) {
        for (const fs::path& prefix : search_path(environment, name)) {
            view.add_prefix(prefix);
        }
    }
    for (const char* name : k_folder_variables) {
        for (const fs::path& folder : search_path(environment, name)) {
            view.add(folder);
        }
    }
    for (const fs::path& path : settings.extra_paths) {
        view.add_around_secrets(path);
    }
    return view;
}

std::string cure_for_failed_bubblewrap() {
    const std::string cures = cures_for_bubblewrap();
    return cures.empty() ? "let bwrap create user namespaces and mounts; see docs/security.md" : cures;
}

}  // namespace

ConfinedCommand trial_command() {
    return {.argv = {"/bin/sh", "-c", ":"}, .timeout = k_trial_timeout};
}

Sandbox::Sandbox(const RunnerSettings& settings, fs::path job_folder)
    : m_job_folder(std::move(job_folder)),
      m_settings(settings),
      m_device(settings),
      m_environment(allowed_variables(current_environment(), settings.extra_variables)),
      m_view(common_view(settings, m_environment, m_job_folder)),
      m_can_become_nobody(admit_nobody(m_job_folder)) {
    write_file(m_job_folder / "hosts", k_sandbox_hosts);
    // This comes first, or a group that cannot be entered would make every isolation level fail its trial.
    if (!settings.control_group.empty()) {
        m_control_group_problem = prepare_delegated_group(settings.control_group, settings.limits);
        m_parent_group = m_control_group_problem ? fs::path() : settings.control_group;
    }
    choose_isolation(settings.isolation);
    // This comes last, or variants that have filled the disk would make every isolation level fail its trial.
    m_disk_share.emplace(m_job_folder);
}

void Sandbox::choose_isolation(std::optional<Isolation> demanded) {
    if (demanded) {
        if (const std::string problem = problem_with(*demanded); !problem.empty()) {
            throw failure(fmt::format("KERNELPAD_ISOLATION demands {}, which does not work here: {}",
                                      name_of(*demanded), problem),
                          cure_for_demand(*demanded));
        }
        m_isolation_note = *demanded == Isolation::bubblewrap ? "" : "KERNELPAD_ISOLATION chose it";
        return;
    }
    for (const Isolation level : {Isolation::bubblewrap, Isolation::landlock, Isolation::none}) {
        const std::string problem = problem_with(level);
        // A person at their own machine runs their own code. A workflow runs anyone's.
        if (problem.empty() && level == Isolation::none && get_env("GITHUB_ACTIONS")) {
            throw failure("there is no way to confine the submission: " + m_isolation_note,
                          isolation_cure() + "; or set KERNELPAD_ISOLATION=none if the machine is thrown away anyway");
        }
        if (problem.empty()) {
            return;
        }
        m_isolation_note +=
            fmt::format("{}{} does not work here: {}", m_isolation_note.empty() ? "" : "; ", name_of(level), problem);
    }
    throw failure("no command can be started at any isolation level: " + m_isolation_note, std::string(k_basic_needs));
}

std::string Sandbox::cure_for_demand(Isolation demanded) {
    if (demanded == Isolation::bubblewrap) {
        const std::string cure = cure_for_failed_bubblewrap();
        return problem_with(Isolation::landlock).empty()
                   ? cure + "; or set KERNELPAD_ISOLATION=landlock, which is weaker but works here"
                   : cure;
    }
    if (demanded == Isolation::landlock && problem_with(Isolation::none).empty()) {
        return "use Linux 5.13 or newer with Landlock and seccomp's notifications, or leave KERNELPAD_ISOLATION unset";
    }
    return std::string(k_basic_needs);
}

std::string Sandbox::isolation_cure() const {
    if (!m_settings.isolation) {
        return cure_for_failed_bubblewrap();
    }
    const std::string cures = cures_for_bubblewrap();
    return "for bubblewrap, leave KERNELPAD_ISOLATION unset" + (cures.empty() ? "" : "; " + cures);
}

bool Sandbox::kernel_enforces_limits() const {
    SandboxSpec spec{.limits = m_settings.limits};
    const ControlGroup group(m_parent_group, spec);
    return !spec.memory_events.empty() && !spec.process_events.empty();
}

bool Sandbox::keeps_shared_memory_on_disk(const ConfinedCommand& command) const {
    // A command gets at least what bubblewrap's tmpfs would give it. The exception is a multi-GPU job, whose libraries
    // register shared memory with the driver, which can refuse pages of a file on disk.
    const std::uint64_t wanted = command.needs_loopback
                                     ? k_least_shm_bytes
                                     : std::min(m_settings.limits.disk_bytes, m_settings.limits.memory_bytes / 2);
    return free_bytes("/dev/shm") < std::min(std::max(wanted, k_least_shm_bytes), free_bytes(m_job_folder));
}

void Sandbox::use_isolation(Isolation isolation) {
    m_isolation = isolation;
    if (isolation != Isolation::bubblewrap && !m_shm_folder) {
        const fs::path& folder = m_shm_folder.emplace("/dev/shm", JobFolder::Name::numbered).path();
        fs::permissions(folder, fs::perms::group_exec | fs::perms::others_exec, fs::perm_options::add);
        fs::create_symlink(m_job_folder, folder / "job");
        write_file(m_job_folder / preload_library().name, preload_library().bytes);
        m_view.add(m_job_folder / preload_library().name);
    }
}

// Switches to that level and tries it. Returns why it fails, or an empty string.
std::string Sandbox::problem_with(Isolation isolation) {
    if (isolation == Isolation::landlock && landlock_version() == 0) {
        return "the kernel does not offer it";
    }
    try {
        use_isolation(isolation);
        const Box box(m_job_folder / "trial");
        const ConfinedOutcome outcome = run(box, trial_command());
        m_ran_as_root = false;
        const bool worked = exited_cleanly(outcome.ending) || std::holds_alternative<Cancelled>(outcome.ending);
        return worked ? "" : "a trial command " + describe_ending(outcome.ending);
    } catch (const Error& error) {
        return printable_line(error.what());
    }
}

std::vector<std::string> Sandbox::warnings() const {
    std::vector<std::string> warnings;
    if (m_isolation != Isolation::bubblewrap) {
        warnings.push_back(fmt::format("isolation is {} ({}); `kernelpad doctor --local` says how to get bubblewrap",
                                       name_of(m_isolation), m_isolation_note));
    }
    if (m_control_group_problem) {
        warnings.push_back(fmt::format("{}; {}", m_control_group_problem->what(), m_control_group_problem->hint()));
    }
    if (m_ran_as_root) {
        warnings.emplace_back(
            "the submission ran as root, though without capabilities; start the runner as an ordinary user, or "
            "install its tools where the user nobody can read them");
    }
    if (m_opened_network) {
        warnings.emplace_back("the submission could reach the network: only bubblewrap gives it a loopback of its own");
    }
    return warnings;
}

View Sandbox::view_for(const ConfinedCommand& command) const {
    View view = m_view;
    for (const fs::path& prefix : command.prefixes) {
        view.add_prefix(prefix);
    }
    for (const fs::path& path : command.read_only) {
        view.add(path);
    }
    for (const fs::path& folder : command.private_folders) {
        view.add(folder);
    }
    view.add_program(command.argv.at(0));
    return view;
}

std::set<fs::path> Sandbox::mount_points(const ConfinedCommand& command) const {
    return m_shm_folder ? std::set<fs::path>()
                        : temporary_folders_holding(shown_paths(view_for(command), {m_job_folder}));
}

fs::path Sandbox::short_name(const fs::path& path) const {
    return (m_shm_folder ? m_shm_folder->path() / "job" : "/job") / path.lexically_relative(m_job_folder);
}

std::string Sandbox::path_within(const View& view) {
    std::string path;
    for (const fs::path& folder : search_path(current_environment(), "PATH")) {
        if (view.shows(folder)) {
            path.append(folder.native()).append(":");
        }
    }
    return path + "/usr/local/bin:/usr/bin:/bin";
}

void Sandbox::copy_private_folders(const ConfinedCommand& command, const fs::path& copies) const {
    for (std::size_t index = 0; index < command.private_folders.size(); ++index) {
        const fs::path folder = fs::canonical(command.private_folders[index]);
        if (m_view.holds_secret(folder)) {
            throw failure(fmt::format("{} holds files that no submission may see", folder.native()),
                          "name a folder inside it in KERNELPAD_SANDBOX_WRITABLE");
        }
        const fs::path original = m_job_folder / fmt::format("original-{}", index);
        if (!fs::is_symlink(original)) {
            fs::create_symlink(folder, original);
        }
        fs::create_directories(copies);
        copy_untrusted(folder, copies / std::to_string(index), short_name(original));
    }
}

Layout Sandbox::layout_for(const Box& box, const ConfinedCommand& command) const {
    Layout layout{.tmp = m_shm_folder ? short_name(box.tmp()) : box.tmp(),
                  .read_only = {{"/etc/hosts", m_job_folder / "hosts"}},
                  .gate = command.gate != nullptr ? command.gate->path() : fs::path()};
    if (!m_shm_folder) {
        layout.writable = {{short_name(box.work()), box.work()}, {short_name(box.home()), box.home()}};
        for (const fs::path& folder : command.short_named) {
            layout.read_only[short_name(folder)] = folder;
        }
    }
    for (std::size_t index = 0; index < command.private_folders.size(); ++index) {
        const fs::path& folder = command.private_folders[index];
        const fs::path copy = box.copies() / std::to_string(index);
        layout.writable[fs::canonical(folder)] = copy;
        // A mount is found through any symlink, but the preloaded library matches only the path's text.
        if (m_shm_folder) {
            layout.writable[folder] = copy;
        }
        layout.read_only[short_name(m_job_folder / fmt::format("original-{}", index))] = fs::canonical(folder);
    }
    return layout;
}

Environment Sandbox::environment_for(const Box& box, const ConfinedCommand& command, const View& view) const {
    Environment environment = m_environment;
    environment["PATH"] = path_within(view);
    environment["HOME"] = short_name(box.home());
    environment["TMPDIR"] = m_shm_folder ? short_name(box.tmp()) : "/tmp";
    environment["USER"] = "kernelpad";
    environment.try_emplace("LANG", "C.UTF-8");
    merge_variables(environment, command.environment);
    return environment;
}

SandboxSpec Sandbox::prepare(const Box& box, const ConfinedCommand& command) const {
    if (m_isolation != Isolation::bubblewrap && command.needs_loopback && !m_settings.shares_network) {
        throw failure(fmt::format("a multi-GPU job needs a loopback of its own, which only bubblewrap gives ({})",
                                  m_isolation_note),
                      isolation_cure() +
                          "; or set KERNELPAD_SANDBOX_NETWORK=machine to let such "
                          "jobs reach this machine's network and sockets");
    }
    const View view = view_for(command);
    SandboxSpec spec{
        .argv = command.argv,
        .environment = environment_for(box, command, view),
        .folder = command.folder.empty() ? short_name(box.work()) : command.folder,
        .isolation = m_isolation,
        .landlock_version = m_isolation == Isolation::landlock ? landlock_version() : 0,
        .limits = m_settings.limits,
        .readable = {view.trees().begin(), view.trees().end()},
        .writable = {box.work(), box.home(), box.tmp()},
        .disk_bytes_of_others = m_disk_share ? m_disk_share->used_by_others() : 0,
        .devices = command.uses_gpus ? gpu_device_nodes() : std::vector<std::string>(),
        .internet_sockets = m_isolation == Isolation::bubblewrap || command.needs_loopback,
        .logs_lookups = command.logs_lookups,
    };
    // Each copy is made writable separately, so that a command cannot replace one with something else.
    for (std::size_t index = 0; index < command.private_folders.size(); ++index) {
        spec.writable.push_back(box.copies() / std::to_string(index));
    }
    spec.writable.insert(spec.writable.end(), command.writable.begin(), command.writable.end());
    spec.become_nobody = m_can_become_nobody && nobody_can_read(view, m_job_folder, m_isolation);
    if (spec.become_nobody) {
        open_job_to_nobody(view, m_job_folder, spec.writable);
    } else if (geteuid() == 0) {
        m_ran_as_root = true;
    }
    if (m_isolation != Isolation::bubblewrap && command.needs_loopback) {
        m_opened_network = true;
        spec.readable.emplace_back("/etc/hosts");
    }
    return spec;
}

std::optional<OverLimit> Sandbox::check_disk(SandboxSpec spec) {
    // Under bubblewrap the watchdog would add up /dev/shm, which in this process is the machine's.
    spec.isolation = Isolation::none;
    return Watchdog(spec).check_disk({});
}

ConfinedOutcome Sandbox::run(const Box& box, const ConfinedCommand& command) const {
    const std::unique_ptr<DeviceLease> lease = command.resident == nullptr ? lease_for(m_device, command) : nullptr;
    // The trials that choose the level are brief, and come before the job's device is known.
    const bool is_background = (command.resident != nullptr || !m_device.is_held()) && m_disk_share;
    auto background = is_background ? std::make_unique<BackgroundWork>(m_device, command.stop) : nullptr;
    const Cpus cpus = m_device.cpus();

    SandboxSpec spec = prepare(box, command);
    spec.cpus = cpus;
    const View view = view_for(command);
    Layout layout = layout_for(box, command);
    std::optional<TempDir> shared_memory;
    if (m_shm_folder) {
        shared_memory.emplace(keeps_shared_memory_on_disk(command) ? m_job_folder : m_shm_folder->path());
        layout.writable["/dev/shm"] = spec.writable.emplace_back(shared_memory->path());
        // The short names lie in the machine's /dev/shm, so they are exempt from its redirect.
        layout.writable[m_shm_folder->path()] = m_shm_folder->path();
        if (spec.become_nobody) {
            give_tree_to_nobody(shared_memory->path());
        }
        spec.environment["LD_PRELOAD"] = short_name(m_job_folder / preload_library().name);
        spec.environment["KERNELPAD_REDIRECTS"] = redirects_for(layout, shown_paths(view, spec.writable));
        // A program that was built with AddressSanitizer refuses to start behind another library.
        spec.environment.try_emplace("ASAN_OPTIONS", "verify_asan_link_order=0");
    }

    const ControlGroup group(m_parent_group, spec);
    SupervisorPipes pipes(spec, command);
    Command launch = pipes.supervisor_command();
    std::optional<Bubblewrap> bubblewrap;
    if (m_isolation == Isolation::bubblewrap) {
        bubblewrap.emplace(spec, view, std::move(layout)).wrap(launch);
    }
    group.wrap(launch);
    Child supervisor(launch);
    if (bubblewrap) {
        bubblewrap->release();
    }
    if (background) {
        background->watch(supervisor.pid(), m_isolation, cpus);
    }
    if (command.resident != nullptr) {
        command.resident->note_start(supervisor.pid(), cpus, std::exchange(background, nullptr));
    }
    const auto wait = [&] {
        // The process's id is free for others once it has been waited for.
        command.resident != nullptr ? command.resident->note_end_of_imports() : background.reset();
        return supervisor.wait();
    };
    ConfinedOutcome outcome = pipes.finish(
        {supervisor.exit_descriptor(), [&] { supervisor.signal(SIGKILL); }, wait, [this] { return m_device.now(); }});
    // The kernel may have taken the supervisor too, before it could name the limit.
    if (const std::optional<OverLimit> over = Watchdog(spec).check_control_group();
        over && std::holds_alternative<Signalled>(outcome.ending)) {
        outcome.ending = *over;
    }
    return outcome;
}

}  // namespace kernelpad
