#include "common/base/process.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <thread>

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <spawn.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/error.hpp"
#include "common/base/interrupts.hpp"
#include "common/base/limits.hpp"
#include "common/text/text.hpp"

namespace kernelpad {
namespace {

constexpr std::size_t k_max_tool_output = 16 * k_mib;

// What posix_spawn does between fork and exec.
class SpawnPlan {
public:
    explicit SpawnPlan(const Command& command) {
        posix_spawn_file_actions_init(&m_actions);
        posix_spawnattr_init(&m_attributes);
        reset_signals();
        arrange_descriptors(command.descriptors);
        if (!command.folder.empty()) {
            posix_spawn_file_actions_addchdir_np(&m_actions, command.folder.c_str());
        }
    }
    SpawnPlan(const SpawnPlan&) = delete;
    SpawnPlan& operator=(const SpawnPlan&) = delete;
    ~SpawnPlan() {
        posix_spawn_file_actions_destroy(&m_actions);
        posix_spawnattr_destroy(&m_attributes);
    }

    // Returns zero or an errno.
    int spawn(pid_t& pid, const std::vector<std::string>& argv, const std::vector<std::string>& variables) const {
        return posix_spawnp(&pid, argv.at(0).c_str(), &m_actions, &m_attributes, c_strings(argv).data(),
                            c_strings(variables).data());
    }

private:
    void reset_signals() {
        sigset_t signals;
        sigemptyset(&signals);
        posix_spawnattr_setsigmask(&m_attributes, &signals);
        sigfillset(&signals);
        posix_spawnattr_setsigdefault(&m_attributes, &signals);
        posix_spawnattr_setflags(&m_attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    }

    void arrange_descriptors(const std::map<int, int>& descriptors) {
        int first_free = STDERR_FILENO + 1;
        for (const auto& [theirs, ours] : descriptors) {
            first_free = std::max({first_free, theirs + 1, ours + 1});
        }
        // Descriptors move by way of spare numbers, since one move's target may be another's source.
        int spare = first_free;
        for (const auto& [theirs, ours] : descriptors) {
            posix_spawn_file_actions_adddup2(&m_actions, ours, spare++);
        }
        spare = first_free;
        for (int number = 0; number < first_free; ++number) {
            if (descriptors.contains(number)) {
                posix_spawn_file_actions_adddup2(&m_actions, spare++, number);
            } else if (number <= STDERR_FILENO) {
                posix_spawn_file_actions_addopen(&m_actions, number, "/dev/null", O_RDWR, 0);
            } else {
                posix_spawn_file_actions_addclose(&m_actions, number);
            }
        }
        posix_spawn_file_actions_addclosefrom_np(&m_actions, first_free);
    }

    posix_spawn_file_actions_t m_actions{};
    posix_spawnattr_t m_attributes{};
};

bool is_program(const fs::path& path) {
    std::error_code ignored;
    return fs::is_regular_file(path, ignored) && access(path.c_str(), X_OK) == 0;
}

// Takes what is waiting, and stops the polling of a stream that has ended. Returns false if there was nothing.
bool drain_once(pollfd& stream, std::string& kept) {
    if (stream.revents == 0) {
        return false;
    }
    std::array<char, 65536> chunk{};
    const ssize_t count = TEMP_FAILURE_RETRY(read(stream.fd, chunk.data(), chunk.size()));
    if (count <= 0) {
        stream.fd = -1;
        return false;
    }
    kept.append(chunk.data(), std::min<std::size_t>(count, k_max_tool_output - kept.size()));
    return true;
}

// Returns a descriptor that becomes readable when the child has ended. Where the kernel has no pidfd_open, as under
// gVisor, a thread waits for the child and leaves it to be reaped by its owner.
Descriptor watch_for_exit(pid_t child) {
    if (Descriptor pidfd(static_cast<int>(syscall(SYS_pidfd_open, child, 0))); pidfd) {
        return pidfd;
    }
    Descriptor ended(eventfd(0, EFD_CLOEXEC));
    Descriptor copy(ended ? fcntl(ended.get(), F_DUPFD_CLOEXEC, 0) : -1);
    if (!copy) {
        throw os_failure("watch a child process");
    }
    std::thread([child, copy = std::move(copy)] {
        siginfo_t info{};
        TEMP_FAILURE_RETRY(waitid(P_PID, child, &info, WEXITED | WNOWAIT));
        eventfd_write(copy.get(), 1);
    }).detach();
    return ended;
}

}  // namespace

std::optional<fs::path> find_program(std::string_view name) {
    if (contains(name, "/")) {
        return is_program(name) ? std::optional(fs::absolute(name)) : std::nullopt;
    }
    const std::string path = get_env("PATH").value_or("/usr/local/bin:/usr/bin:/bin");
    for (const std::string_view folder : split(path, ':')) {
        if (const fs::path candidate = fs::path(folder) / name; !folder.empty() && is_program(candidate)) {
            return fs::absolute(candidate);
        }
    }
    return std::nullopt;
}

std::vector<char*> c_strings(const std::vector<std::string>& strings) {
    std::vector<char*> pointers;
    pointers.reserve(strings.size() + 1);
    for (const std::string& text : strings) {
        pointers.push_back(const_cast<char*>(text.c_str()));
    }
    pointers.push_back(nullptr);
    return pointers;
}

SocketPair make_socket_pair() {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
        throw os_failure("create a socket pair");
    }
    return {Descriptor(ends[0]), Descriptor(ends[1])};
}

Pipe make_pipe() {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) {
        throw os_failure("create a pipe");
    }
    return {Descriptor(ends[0]), Descriptor(ends[1])};
}

Child::Child(const Command& command) {
    std::vector<std::string> variables;
    for (const auto& [name, value] : command.environment ? *command.environment : current_environment()) {
        variables.push_back(fmt::format("{}={}", name, value));
    }
    const std::string action = fmt::format("start {}", command.argv.at(0));
    {
        InterruptCleanup cleanup;
        if (const int cause = SpawnPlan(command).spawn(m_pid, command.argv, variables); cause != 0) {
            errno = cause;
            throw os_failure(action);
        }
        cleanup.add(m_pid);
    }

    try {
        m_pidfd = watch_for_exit(m_pid);
    } catch (const std::exception&) {
        signal(SIGKILL);
        wait();
        throw;
    }
}

Child::~Child() {
    signal(SIGKILL);
    wait();
}

void Child::signal(int number) const {
    // The second call reaches a child that has left its group.
    if (!m_status && kill(-m_pid, number) != 0) {
        kill(m_pid, number);
    }
}

int Child::wait() {
    if (!m_status) {
        int status = 0;
        TEMP_FAILURE_RETRY(waitpid(m_pid, &status, 0));
        InterruptCleanup().forget(m_pid);
        m_status = WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status);
    }
    return *m_status;
}

std::optional<ToolOutput> run_tool(Command command, std::chrono::milliseconds limit) {
    const std::optional<fs::path> program = find_program(command.argv.at(0));
    if (!program) {
        return std::nullopt;
    }
    Pipe out = make_pipe();
    Pipe err = make_pipe();
    command.argv[0] = program->string();
    command.descriptors[STDOUT_FILENO] = out.write_end.get();
    command.descriptors[STDERR_FILENO] = err.write_end.get();
    Child child(command);
    out.write_end.close();
    err.write_end.close();

    ToolOutput output;
    std::array<pollfd, 3> watched{
        {{out.read_end.get(), POLLIN, 0}, {err.read_end.get(), POLLIN, 0}, {child.exit_descriptor(), POLLIN, 0}}};
    const auto deadline = std::chrono::steady_clock::now() + limit;
    while (true) {
        const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now());
        if (left.count() <= 0) {
            output.timed_out = true;
            break;
        }
        if (poll(watched.data(), watched.size(), static_cast<int>(left.count())) < 0) {
            continue;
        }
        const bool got_out = drain_once(watched[0], output.out);
        const bool got_err = drain_once(watched[1], output.err);
        // Waiting for the end of the pipes could hang, since a daemon that the tool left behind may hold them open.
        if (watched[2].revents != 0 && !got_out && !got_err) {
            break;
        }
    }
    if (output.timed_out) {
        child.signal(SIGKILL);
    }
    output.exit_code = child.wait();
    return output;
}

}  // namespace kernelpad
