#include "runner/sandbox/bubblewrap.hpp"

#include <ranges>
#include <sstream>
#include <utility>

#include <fcntl.h>
#include <fmt/format.h>
#include <link.h>
#include <sys/stat.h>

#include "common/base/limits.hpp"
#include "common/json/fields.hpp"
#include "common/text/text.hpp"
#include "runner/sandbox/resident_sandbox.hpp"
#include "runner/system/kernel_files.hpp"

namespace kernelpad {
namespace {

constexpr int k_info_descriptor = 6;
constexpr int k_start_signal_descriptor = 7;
constexpr int k_first_file_descriptor = 8;
constexpr const char* k_gate_in_sandbox = "/dev/.lease";
constexpr int k_columns_before_socket_name = 7;
constexpr std::uint64_t k_max_copied_file_bytes = 256 * k_kib;

// The supervisor needs these to change the command's user, and then to measure and kill it. The command gets none.
constexpr std::array k_supervisor_capabilities{"CAP_SETUID", "CAP_SETGID",     "CAP_SETPCAP",
                                               "CAP_KILL",   "CAP_SYS_PTRACE", "CAP_DAC_READ_SEARCH"};

void add_words(std::vector<std::string>& argv, std::initializer_list<std::string> words) {
    argv.insert(argv.end(), words);
}

// The supervisor is this program, so it needs this program's libraries wherever they are.
View own_files() {
    View view(std::vector<fs::path>{});
    view.add(own_executable());
    dl_iterate_phdr(
        [](dl_phdr_info* library, std::size_t /*size*/, void* target) {
            static_cast<View*>(target)->add(library->dlpi_name);
            return 0;
        },
        &view);
    return view;
}

// Gives the new user namespace every id of ours, unchanged. bwrap alone would map only root.
void map_all_ids(std::int64_t pid, std::string_view file) {
    std::istringstream own(read_kernel_file(fmt::format("/proc/self/{}", file)));
    std::string map;
    for (std::uint64_t first = 0, outside = 0, count = 0; own >> first >> outside >> count;) {
        map += fmt::format("{0} {0} {1}\n", first, count);
    }
    const std::string path = fmt::format("/proc/{}/{}", pid, file);
    const Descriptor target(open(path.c_str(), O_WRONLY | O_CLOEXEC));
    if (!target) {
        throw os_failure("open " + path);
    }
    write_all(target.get(), map, path);
}

// Returns the folders in which the sockets of our network namespace were bound. The kernel keeps only the name that a
// socket was bound to, which may have been renamed since, or be relative to the working folder of its process.
std::set<fs::path> folders_of_sockets(const View& view) {
    std::set<fs::path> names;
    const std::string bound = read_kernel_file("/proc/net/unix");
    for (const std::string_view line : split_lines(bound) | std::views::drop(1)) {
        std::istringstream columns{std::string(line)};
        std::string name;
        for (int column = 0; column < k_columns_before_socket_name; ++column) {
            columns >> name;
        }
        if (std::getline(columns >> std::ws, name) && !name.empty() && !name.starts_with('@')) {
            names.insert(name);
        }
    }
    // The working folder of another user's process cannot be read, so the view's folders are tried too.
    std::set<fs::path> working_folders = view.trees();
    std::error_code hidden;
    for (const int process :
         std::ranges::any_of(names, &fs::path::is_relative) ? numbered_entries("/proc") : std::vector<int>()) {
        working_folders.insert(fs::read_symlink(fmt::format("/proc/{}/cwd", process), hidden));
    }
    std::set<fs::path> folders;
    for (const fs::path& name : names) {
        if (name.is_absolute()) {
            folders.insert(name.parent_path());
            continue;
        }
        for (const fs::path& folder : working_folders) {
            folders.insert((folder / name).parent_path());
        }
    }
    return folders;
}

// A read-only mount does not keep a command from connecting to a socket in it, so each must be found and covered. A
// socket of another network namespace, such as Docker's in a container, shows up as a mount of its own.
std::set<fs::path> sockets_in(const View& view) {
    std::set<fs::path> sockets;
    const auto consider = [&](std::string_view name) {
        std::error_code gone;
        if (fs::is_socket(name, gone) && view.shows(name)) {
            sockets.insert(fs::canonical(name, gone));
        }
    };
    for (const fs::path& folder : folders_of_sockets(view)) {
        if (std::error_code gone; view.shows(folder)) {
            for (fs::directory_iterator entry(folder, gone), end; entry != end; entry.increment(gone)) {
                consider(entry->path().native());
            }
        }
    }
    for (const fs::path& tree : view.trees()) {
        consider(tree.native());
    }
    const std::string mounts = read_kernel_file("/proc/self/mounts");
    for (const std::string_view line : split_lines(mounts)) {
        // The name is checked first, since touching a dead network mount would hang.
        if (const std::vector<std::string_view> words = split(line, ' '); words.size() > 1 && view.covers(words[1])) {
            consider(words[1]);
        }
    }
    sockets.erase("");
    return sockets;
}

}  // namespace

Bubblewrap::Bubblewrap(const SandboxSpec& spec, View view, Layout layout)
    : m_spec(spec), m_view(std::move(view)), m_layout(std::move(layout)) {
    static const View own = own_files();
    m_view.add_all(own);
}

void Bubblewrap::wrap(Command& command) {
    const std::optional<fs::path> program = find_program("bwrap");
    if (!program) {
        throw failure("bwrap is not installed");
    }
    std::vector<std::string> argv{*program};
    add_words(argv, {"--unshare-all", "--unshare-user", "--die-with-parent", "--new-session", "--as-pid-1"});
    add_words(argv, {"--hostname", "kernelpad", "--chdir", "/", "--cap-drop", "ALL"});
    if (m_spec.become_nobody) {
        for (const char* capability : k_supervisor_capabilities) {
            add_words(argv, {"--cap-add", capability});
        }
        m_info = make_pipe();
        m_start_signal = make_pipe();
        command.descriptors[k_info_descriptor] = m_info.write_end.get();
        command.descriptors[k_start_signal_descriptor] = m_start_signal.read_end.get();
        add_words(argv, {"--info-fd", std::to_string(k_info_descriptor)});
        add_words(argv, {"--userns-block-fd", std::to_string(k_start_signal_descriptor)});
    }
    add_mounts(argv);
    for (int number = k_first_file_descriptor; const Descriptor& file : m_copied_files) {
        command.descriptors[number++] = file.get();
    }
    argv.emplace_back("--");
    command.argv.insert(command.argv.begin(), argv.begin(), argv.end());
}

// Each --dir is there because bwrap would make the folders above a mount private to root.
void Bubblewrap::add_mounts(std::vector<std::string>& argv) {
    add_words(argv, {"--proc", "/proc", "--dev", "/dev", "--bind", m_layout.tmp, "/tmp"});
    add_words(argv, {"--perms", "1777", "--tmpfs", "/dev/shm"});
    if (!m_layout.gate.empty()) {
        add_words(argv, {"--ro-bind", m_layout.gate, k_gate_in_sandbox});
    }
    for (const fs::path device : m_spec.devices) {
        const fs::path seen =
            m_layout.gate.empty() ? device : fs::path(k_gate_in_sandbox) / DeviceGate::name_for(device);
        add_words(argv, {"--dir", device.parent_path(), "--dev-bind", device, seen});
        if (seen != device) {
            add_words(argv, {"--symlink", seen, device});
        }
    }

    const std::map<fs::path, fs::path> links = m_view.links();
    std::vector<fs::path> mounts = shown_paths(m_view, m_spec.writable);
    for (const auto* moved : {&m_layout.writable, &m_layout.read_only}) {
        std::ranges::copy(*moved | std::views::keys, std::back_inserter(mounts));
    }
    // The command could rename a folder that bwrap made in a writable place to hold a mount, and put its own files at
    // the same path. So each becomes a read-only mount itself.
    std::set<fs::path> frozen = temporary_folders_holding(mounts);
    std::erase_if(frozen, [&](const fs::path& folder) { return std::ranges::count(mounts, folder) > 0; });
    for (const fs::path& folder : frozen) {
        add_words(argv, {"--tmpfs", folder});
    }

    std::set<fs::path> parents;
    for (const fs::path& mount : mounts) {
        parents.insert(mount.parent_path());
    }
    for (const fs::path& parent : parents) {
        add_words(argv, {"--dir", parent});
    }
    for (const fs::path& tree : m_view.trees()) {
        add_tree(argv, tree);
    }
    for (const fs::path& socket : sockets_in(m_view)) {
        add_words(argv, {"--ro-bind", "/dev/null", socket});
    }
    for (const auto& [link, target] : links) {
        add_words(argv, {"--symlink", target, link});
    }
    for (const std::string& folder : m_spec.writable) {
        add_words(argv, {"--bind", folder, folder});
    }
    for (const auto& [seen, real] : m_layout.writable) {
        add_words(argv, {"--bind", real, seen});
    }
    for (const auto& [seen, real] : m_layout.read_only) {
        add_words(argv, {"--ro-bind", real, seen});
    }

    frozen.insert({"/", "/dev"});
    for (const fs::path& folder : frozen) {
        add_words(argv, {"--remount-ro", folder});
    }
}

// bwrap reads the whole table of mounts for each one that it adds, so the many small files of /etc are copied instead.
// They land in the root folder, which ends read-only.
void Bubblewrap::add_tree(std::vector<std::string>& argv, const fs::path& tree) {
    Descriptor file(tree.parent_path() == "/etc" ? open(tree.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1);
    struct stat status{};
    if (file && fstat(file.get(), &status) == 0 && S_ISREG(status.st_mode) && (status.st_mode & S_IROTH) != 0 &&
        std::cmp_less_equal(status.st_size, k_max_copied_file_bytes)) {
        const std::size_t number = k_first_file_descriptor + m_copied_files.size();
        add_words(argv, {"--perms", "0644", "--file", std::to_string(number), tree});
        m_copied_files.push_back(std::move(file));
    } else {
        add_words(argv, {"--ro-bind", tree, tree});
    }
}

void Bubblewrap::release() {
    if (!m_spec.become_nobody) {
        return;
    }
    m_info.write_end.close();
    const std::string text = read_to_end(m_info.read_end.get());
    // bwrap gave up, and says why on its stderr.
    if (text.empty()) {
        return;
    }
    const json::value info = parse_json(text, "bwrap's --info-fd");
    const auto pid = Fields(info, "bwrap").get<std::int64_t>("child-pid");
    map_all_ids(pid, "uid_map");
    map_all_ids(pid, "gid_map");
    write_all(m_start_signal.write_end.get(), "\n", "bwrap");
}

}  // namespace kernelpad
