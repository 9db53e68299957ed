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

// The first executable file of that name on PATH. A name with a slash is only checked.
[[nodiscard]] std::optional<fs::path> find_program(std::string_view name);

// As exec wants them, ending in a null. They point into `strings`.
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

// A stream. Both ends close on exec.
[[nodiscard]] SocketPair make_socket_pair();

struct Command {
    std::vector<std::string> argv;
    // Ours if absent.
    std::optional<Environment> environment;
    // Ours if empty.
    fs::path folder;
    // The child's number to our descriptor. 0, 1 and 2 default to /dev/null; it inherits no others.
    std::map<int, int> descriptors;
};

// A process in a process group of its own, with default signal handling. Killed if still running on destruction.
class Child {
public:
    // Throws if the program cannot be started.
    explicit Child(const Command& command);
    Child(const Child&) = delete;
    Child& operator=(const Child&) = delete;
    ~Child();

    [[nodiscard]] pid_t pid() const { return m_pid; }
    // Becomes readable when the process has ended.
    [[nodiscard]] int exit_descriptor() const { return m_pidfd.get(); }

    // To the whole group. Does nothing after wait().
    void signal(int number) const;
    // Blocks. The exit code, or minus the signal's number.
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

// Runs a trusted program to its end and keeps up to 16 MiB of each stream. Nothing if it is not installed.
[[nodiscard]] std::optional<ToolOutput> run_tool(Command command, std::chrono::milliseconds limit);

}  // namespace kernelpad
