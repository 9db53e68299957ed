#include "runner/sandbox/stack_request.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <chrono>
#include <csignal>

#include <fmt/format.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/limits.hpp"
#include "runner/sandbox/excerpt.hpp"
#include "runner/sandbox/processes.hpp"
#include "runner/system/kernel_files.hpp"

namespace kernelpad {
namespace {

constexpr std::chrono::milliseconds k_all_stacks_time{2000};
// A process gets this long to answer. It has finished once it has been silent for the shorter time.
constexpr std::chrono::milliseconds k_stack_answer_time{400};
constexpr std::chrono::milliseconds k_stack_silence{20};

// The answer is yes if /proc does not tell.
bool catches_stack_request(pid_t pid) {
    const std::string status = read_kernel_file(fmt::format("/proc/{}/status", pid));
    const std::string_view digits = kernel_field(status, "SigCgt").value_or("");
    std::uint64_t caught = UINT64_MAX;
    std::from_chars(digits.data(), digits.data() + digits.size(), caught, 16);
    return ((caught >> (SIGURG - 1)) & 1U) != 0;
}

// Root in a container may not look at the descriptors of another user's process.
bool may_write_to(pid_t pid, const struct stat& pipe) {
    struct stat status{};
    if (stat(fmt::format("/proc/{}/fd/2", pid).c_str(), &status) != 0) {
        return errno != ENOENT;
    }
    return status.st_dev == pipe.st_dev && status.st_ino == pipe.st_ino;
}

void read_stack_answer(int pipe, std::chrono::steady_clock::time_point deadline, Excerpt& text) {
    std::array<char, 64 * k_kib> buffer;
    pollfd readable{pipe, POLLIN, 0};
    for (auto wait = k_stack_answer_time;
         std::chrono::steady_clock::now() < deadline && poll(&readable, 1, static_cast<int>(wait.count())) > 0;
         wait = k_stack_silence) {
        const ssize_t count = read(pipe, buffer.data(), buffer.size());
        if (count <= 0) {
            return;
        }
        text.append({buffer.data(), static_cast<std::size_t>(count)});
    }
}

}  // namespace

std::string request_stacks(int error_pipe) {
    const auto deadline = std::chrono::steady_clock::now() + k_all_stacks_time;
    struct stat pipe{};
    Excerpt text;
    std::vector<ProcessInfo> processes =
        fstat(error_pipe, &pipe) == 0 ? living_descendants() : std::vector<ProcessInfo>();
    std::erase_if(processes, [&](const ProcessInfo& one) {
        return !catches_stack_request(one.pid) || !may_write_to(one.pid, pipe);
    });
    for (std::size_t index = 0; index < processes.size(); ++index) {
        // A process that prints without end gets only its share of the time that is left.
        const auto now = std::chrono::steady_clock::now();
        if (now < deadline && kill(processes[index].pid, SIGURG) == 0) {
            const auto share = (deadline - now) / static_cast<int>(processes.size() - index);
            read_stack_answer(error_pipe, now + std::min<std::chrono::nanoseconds>(share, k_stack_answer_time), text);
        }
    }
    return text.long_text();
}

}  // namespace kernelpad
