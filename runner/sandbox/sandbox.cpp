#include "runner/sandbox/sandbox.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <linux/capability.h>
#include <pwd.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/text/utf8.hpp"
#include "runner/sandbox/bubblewrap.hpp"
#include "runner/sandbox/control_group.hpp"
#include "runner/sandbox/landlock.hpp"
#include "runner/sandbox/variables.hpp"
#include "runner/sandbox/watchdog.hpp"
#include "runner/system/gpu.hpp"

namespace kernelpad {
namespace {

constexpr std::chrono::seconds k_probe_timeout{60};
constexpr std::string_view k_sandbox_hosts = "127.0.0.1 localhost kernelpad\n::1 localhost\n";

// Python submissions compile as they run, so every command gets the compilers.
constexpr std::array k_build_tools{"g++", "gcc", "c++", "cc", "nvcc", "hipcc", "ninja"};
constexpr std::array k_prefix_variables{"CUDA_HOME", "CUDA_PATH", "CUTLASS_PATH", "ROCM_PATH", "ROCM_HOME", "HIP_PATH"};
constexpr std::array k_folder_variables{"LD_LIBRARY_PATH",    "LIBRARY_PATH",   "CPATH",
                                        "C_INCLUDE_PATH",     "HIP_CLANG_PATH", "CPLUS_INCLUDE_PATH",
                                        "HIP_DEVICE_LIB_PATH"};

std::vector<fs::path> secret_paths(const fs::path& job_folder) {
    std::vector<fs::path> secrets{job_folder, fs::current_path(), cache_folder(), state_folder()};
    for (const char* name : {"HOME", "GITHUB_WORKSPACE", "GITHUB_EVENT_PATH", "RUNNER_TEMP"}) {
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

// A container may give root too few capabilities to become another user, end its processes and remove its files.
bool may_manage_other_users() {
    __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
    std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> held{};
    const auto holds = [&](int capability) { return (held[0].effective & CAP_TO_MASK(capability)) != 0; };
    return syscall(SYS_capget, &header, held.data()) == 0 &&
           std::ranges::all_of(std::array{CAP_CHOWN, CAP_DAC_OVERRIDE, CAP_FOWNER, CAP_KILL, CAP_SETGID, CAP_SETUID},
                               holds);
}

// Lets the group `nobody` pass through the job's folder. The first chown fails if this namespace has no such user.
bool admit_nobody(const fs::path& job_folder) {
    return geteuid() == 0 && may_manage_other_users() && chown(job_folder.c_str(), k_nobody, k_nobody) == 0 &&
           chown(job_folder.c_str(), 0, k_nobody) == 0 && chmod(job_folder.c_str(), S_IRWXU | S_IXGRP) == 0;
}

bool others_may(const fs::path& path, fs::perms permission) {
    std::error_code missing;
    return (fs::status(path, missing).permissions() & permission) != fs::perms::none;
}

void give_tree_to_nobody(const fs::path& root) {
    const auto give = [](const fs::path& path) {
        // A link's owner decides nothing, and its time of change tells whether it was tampered with.
        if (!fs::is_symlink(path) && lchown(path.c_str(), k_nobody, k_nobody) != 0) {
            throw os_failure("change the owner of " + path.native());
        }
    };
    give(root);
    std::ranges::for_each(fs::recursive_directory_iterator(root), give);
}

}  // namespace

Sandbox::Sandbox(const RunnerSettings& settings, fs::path job_folder)
    : m_job_folder(std::move(job_folder)),
      m_settings(settings),
      m_environment(allowed_variables(current_environment(), settings.extra_variables)),
      m_view(common_view(settings, m_environment, m_job_folder)),
      m_can_become_nobody(admit_nobody(m_job_folder)) {
    write_file(m_job_folder / "hosts", k_sandbox_hosts);
    choose_isolation(settings.isolation);
}

void Sandbox::choose_isolation(std::optional<Isolation> demanded) {
    if (demanded) {
        if (const std::string problem = problem_with(*demanded); !problem.empty()) {
            throw failure(fmt::format("KERNELPAD_ISOLATION demands {}, which does not work here: {}",
                                      name_of(*demanded), problem));
        }
        m_isolation_note = *demanded == Isolation::bubblewrap ? "" : "KERNELPAD_ISOLATION chose it";
        return;
    }
    for (const Isolation level : {Isolation::bubblewrap, Isolation::landlock}) {
        const std::string problem = problem_with(level);
        if (problem.empty()) {
            return;
        }
        m_isolation_note +=
            fmt::format("{}{} does not work here: {}", m_isolation_note.empty() ? "" : "; ", name_of(level), problem);
    }
    // A person at their own machine runs their own code. A workflow runs anyone's.
    if (get_env("GITHUB_ACTIONS")) {
        throw failure("there is no way to confine the submission: " + m_isolation_note,
                      "allow user namespaces, or set KERNELPAD_ISOLATION=none if the machine is thrown away anyway");
    }
    use_isolation(Isolation::none);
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

// Makes it the level in use, and tries it.
std::string Sandbox::problem_with(Isolation isolation) {
    if (isolation == Isolation::landlock && landlock_version() == 0) {
        return "the kernel does not offer it";
    }
    try {
        use_isolation(isolation);
        const Box box(m_job_folder / "probe");
        const ConfinedOutcome outcome = run(box, {.argv = {"/bin/sh", "-c", ":"}, .timeout = k_probe_timeout});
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
        warnings.push_back(fmt::format("isolation is {} ({}); install bubblewrap and allow user namespaces for more",
                                       name_of(m_isolation), m_isolation_note));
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
                  .read_only = {{"/etc/hosts", m_job_folder / "hosts"}}};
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

// Root ignores the limit on processes and owns the system's files, so the command should be someone else.
// It stays root only if it could not otherwise read its tools.
bool Sandbox::hand_to_nobody(const View& view, const std::vector<std::string>& writable) const {
    const auto readable = [this](const fs::path& tree) {
        bool open = others_may(tree, fs::perms::others_read) || is_within(tree, m_job_folder);
        // bubblewrap makes the folders above a tree anew.
        for (fs::path above = tree; m_isolation != Isolation::bubblewrap && above.has_relative_path();) {
            above = above.parent_path();
            open = open && (is_within(above, m_job_folder) || others_may(above, fs::perms::others_exec));
        }
        return open;
    };
    if (!m_can_become_nobody || !std::ranges::all_of(view.trees(), readable) || !readable(m_job_folder)) {
        return false;
    }
    std::vector<fs::path> ours(writable.begin(), writable.end());
    std::ranges::copy(view.trees(), std::back_inserter(ours));
    for (fs::path path : ours) {
        for (; is_within(path.parent_path(), m_job_folder); path = path.parent_path()) {
            fs::permissions(
                path, fs::perms::others_read | fs::perms::others_exec | fs::perms::group_read | fs::perms::group_exec,
                fs::perm_options::add);
        }
    }
    std::ranges::for_each(writable, give_tree_to_nobody);
    return true;
}

SandboxSpec Sandbox::prepare(const Box& box, const ConfinedCommand& command) const {
    if (m_isolation != Isolation::bubblewrap && command.needs_loopback && !m_settings.shares_network) {
        throw failure(
            fmt::format("a multi-GPU job needs a loopback of its own, which only bubblewrap gives ({})",
                        m_isolation_note),
            "install bubblewrap and allow user namespaces, or set KERNELPAD_SANDBOX_NETWORK=machine to let such "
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
        .devices = command.uses_gpus ? gpu_device_nodes() : std::vector<std::string>(),
        .internet_sockets = m_isolation == Isolation::bubblewrap || command.needs_loopback,
        .logs_lookups = command.logs_lookups,
    };
    // Each copy is made writable separately, so that a command cannot replace one with something else.
    for (std::size_t index = 0; index < command.private_folders.size(); ++index) {
        spec.writable.push_back(box.copies() / std::to_string(index));
    }
    spec.writable.insert(spec.writable.end(), command.writable.begin(), command.writable.end());
    spec.become_nobody = hand_to_nobody(view, spec.writable);
    if (geteuid() == 0 && !spec.become_nobody) {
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
    SandboxSpec spec = prepare(box, command);
    const View view = view_for(command);
    Layout layout = layout_for(box, command);
    std::optional<TempDir> shared_memory;
    if (m_shm_folder) {
        layout.writable["/dev/shm"] = spec.writable.emplace_back(shared_memory.emplace(m_shm_folder->path()).path());
        if (spec.become_nobody) {
            give_tree_to_nobody(shared_memory->path());
        }
        spec.environment["LD_PRELOAD"] = short_name(m_job_folder / preload_library().name);
        spec.environment["KERNELPAD_REDIRECTS"] = redirects_for(layout, shown_paths(view, spec.writable));
        // A program that was built with AddressSanitizer refuses to start behind another library.
        spec.environment.try_emplace("ASAN_OPTIONS", "verify_asan_link_order=0");
    }

    const ControlGroup group(m_settings.control_group, spec);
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
    ConfinedOutcome outcome = pipes.finish(
        {supervisor.exit_descriptor(), [&] { supervisor.signal(SIGKILL); }, [&] { return supervisor.wait(); }});
    // The kernel may have taken the supervisor too, before it could name the limit.
    if (const std::optional<OverLimit> over = Watchdog(spec).check_control_group();
        over && std::holds_alternative<Signalled>(outcome.ending)) {
        outcome.ending = *over;
    }
    return outcome;
}

}  // namespace kernelpad
