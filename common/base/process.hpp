#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <sys/types.h>

#include "common/base/environment.hpp"
#include "common/base/files.hpp"

namespace kernelpad {

// Finds the first executable file of that name on PATH. A name with a slash is only checked.
[[nodiscard]] std::optional<fs::path> find_program(std::string_view name);

// Returns a null-terminated array for exec. Its entries point into `strings`.
[[nodiscard]] std::vector<char*> c_strings(const std::vector<std::string>& strings);

struct Pipe {
    Descriptor read_end;
    Descriptor write_end;
};

// Both ends close on exec.
[[nodiscard]] Pipe make_pipe();

struct SocketPair {
    Descriptor ours;
    Descriptor theirs;
};

// The sockets are of the stream type. Both ends close on exec.
[[nodiscard]] SocketPair make_socket_pair();

struct Command {
    std::vector<std::string> argv;
    // If this is absent, the child inherits our environment.
    std::optional<Environment> environment;
    // If this is empty, the child starts in our working folder.
    fs::path folder;
    // Maps the child's descriptor numbers to ours. 0, 1 and 2 default to /dev/null, and the child inherits no others.
    std::map<int, int> descriptors;
};

// A process in a process group of its own, with default signal handling. The destructor kills it.
class Child {
public:
    // Throws if the program cannot be started.
    explicit Child(const Command& command);
    Child(const Child&) = delete;
    Child& operator=(const Child&) = delete;
    ~Child();

    [[nodiscard]] pid_t pid() const { return m_pid; }
    // The descriptor becomes readable when the process has ended.
    [[nodiscard]] int exit_descriptor() const { return m_pidfd.get(); }

    // Signals the whole process group. Does nothing after wait().
    void signal(int number) const;
    // Blocks, and returns the exit code or minus the signal's number.
    int wait();

private:
    pid_t m_pid = -1;
    Descriptor m_pidfd;
    std::optional<int> m_status;
};

struct ToolOutput {
    int exit_code = 0;
    bool timed_out = false;
    std::string out;
    std::string err;
};

// Runs a trusted program to its end and keeps up to 16 MiB of each stream. Returns nothing if it is not installed.
[[nodiscard]] std::optional<ToolOutput> run_tool(Command command, std::chrono::milliseconds limit);

}  // namespace kernelpad
