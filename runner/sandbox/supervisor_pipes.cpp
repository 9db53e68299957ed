#include "runner/sandbox/supervisor_pipes.hpp"

#include <algorithm>
#include <cerrno>
#include <csignal>

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/limits.hpp"
#include "common/text/text.hpp"
#include "runner/sandbox/stack_request.hpp"
#include "runner/system/cancellation.hpp"

namespace kernelpad {
namespace {

// The supervisor has this long to clean up once it is told to stop.
constexpr std::chrono::seconds k_stop_grace{8};
// This many reads take more than a pipe holds. The bound matters only if a writer has outlived the supervisor.
constexpr int k_max_final_reads = 64;

Descriptor memory_file_holding(std::string_view bytes) {
    Descriptor file(memfd_create("spec", MFD_CLOEXEC));
    if (!file) {
        throw os_failure("create a file in memory");
    }
    write_all(file.get(), bytes, "the supervisor's spec");
    lseek(file.get(), 0, SEEK_SET);
    return file;
}

}  // namespace

SupervisorPipes::SupervisorPipes(const SandboxSpec& spec, const ConfinedCommand& command)
    : m_command(command),
      m_spec(memory_file_holding(encode_spec(spec))),
      m_out_text(command.output_bytes),
      m_err_text(command.output_bytes) {
    fcntl(m_control.ours.get(), F_SETFL, O_NONBLOCK);
    for (const Pipe* pipe : {&m_out, &m_err, &m_result}) {
        fcntl(pipe->read_end.get(), F_SETFL, O_NONBLOCK);
        // This lets a command that runs as another user open /dev/stdout.
        fchmod(pipe->write_end.get(), S_IWUSR | S_IWGRP | S_IWOTH);
    }
}

Command SupervisorPipes::supervisor_command() const {
    Environment environment = current_environment();
    std::erase_if(environment, [](const auto& variable) {
        return variable.first != "LD_LIBRARY_PATH" && !variable.first.ends_with("SAN_OPTIONS");
    });
    Command command{.argv = {own_executable(), std::string(k_supervise_argument)},
                    .environment = environment,
                    .descriptors = {{STDOUT_FILENO, m_out.write_end.get()},
                                    {STDERR_FILENO, m_err.write_end.get()},
                                    {k_result_descriptor, m_result.write_end.get()},
                                    {k_spec_descriptor, m_spec.get()},
                                    {k_control_descriptor, m_control.theirs.get()}}};
    if (m_command.input >= 0) {
        command.descriptors[STDIN_FILENO] = m_command.input;
    }
    return command;
}

ConfinedOutcome SupervisorPipes::finish(const SupervisorHandle& supervisor) {
    for (Descriptor* theirs : {&m_out.write_end, &m_err.write_end, &m_result.write_end, &m_control.theirs}) {
        theirs->close();
    }
    ConfinedOutcome outcome{.start = std::chrono::system_clock::now()};
    read_until_exit(supervisor);
    const int supervisor_status = supervisor.wait();
    for (Descriptor* source : {&m_out.read_end, &m_err.read_end, &m_result.read_end, &m_control.ours}) {
        for (int reads = 0; reads < k_max_final_reads && read_once(*source);) {
            ++reads;
        }
    }
    outcome.end = std::chrono::system_clock::now();
    outcome.out = m_out_text.text();
    outcome.err = m_err_text.text();
    outcome.long_err = m_err_text.long_text();
    outcome.stacks = m_stacks;

    SupervisorReport report{.seconds = std::chrono::duration<double>(outcome.end - outcome.start).count()};
    // A supervisor that was killed leaves no report. One that exits without a report never started the command.
    if (!m_report.empty()) {
        report = decode_report(m_report);
    } else if (!m_stopped && supervisor_status != -SIGKILL && supervisor_status != 128 + SIGKILL) {
        report.error = outcome.err.empty() ? "the supervisor ended without a word" : std::string(trim(outcome.err));
    }
    if (!report.error.empty()) {
        throw failure(report.error);
    }
    outcome.ending = m_stopped && report.broken_limit.empty() ? *m_stopped : report.ending();
    outcome.left_processes = report.left_processes;
    outcome.usage = report.usage;
    outcome.seconds = report.seconds;
    return outcome;
}

void SupervisorPipes::read_until_exit(const SupervisorHandle& supervisor) {
    const std::array sources{&m_out.read_end, &m_err.read_end, &m_result.read_end, &m_control.ours};
    const auto deadline = supervisor.now() + m_command.timeout;
    const auto time_left = [&] {
        return std::chrono::ceil<std::chrono::milliseconds>(
            m_stopped ? m_end_of_grace - std::chrono::steady_clock::now() : deadline - supervisor.now());
    };
    while (true) {
        std::vector<pollfd> events;
        events.reserve(sources.size() + 3);
        for (const Descriptor* source : sources) {
            events.push_back({source->get(), POLLIN, 0});
        }
        events.push_back({m_stopped ? -1 : m_command.stop, POLLIN, 0});
        events.push_back({m_stopped ? -1 : cancellation_descriptor(), POLLIN, 0});
        events.push_back({supervisor.exit_descriptor, POLLIN, 0});
        poll(events.data(), events.size(), static_cast<int>(std::clamp<std::int64_t>(time_left().count(), 0, 60'000)));

        for (std::size_t i = 0; i < sources.size(); ++i) {
            if (events[i].revents != 0) {
                read_once(*sources.at(i));
            }
        }
        if (events.back().revents != 0) {
            return;
        }
        if (cancellation_requested() || events[sources.size()].revents != 0) {
            stop(Cancelled{});
        }
        if (time_left().count() <= 0) {
            if (m_stopped) {
                supervisor.kill();
                return;
            }
            if (m_command.environment.contains(k_stacks_variable)) {
                m_stacks = request_stacks(m_err.read_end.get());
            }
            stop(TimedOut{m_command.timeout});
        }
    }
}

bool SupervisorPipes::read_once(Descriptor& source) {
    std::array<char, 64 * k_kib> buffer;
    const ssize_t count = source ? read(source.get(), buffer.data(), buffer.size()) : 0;
    if (count <= 0) {
        if (count == 0 || (errno != EAGAIN && errno != EINTR)) {
            source.close();
        }
        return false;
    }
    const std::string_view bytes(buffer.data(), count);
    if (&source == &m_out.read_end) {
        m_out_text.append(bytes);
    } else if (&source == &m_err.read_end) {
        m_err_text.append(bytes);
    } else if (&source == &m_control.ours) {
        m_report.append(bytes);
    } else if (m_stacks.empty() && m_command.read_result && !m_command.read_result(bytes)) {
        stop(ResultPipeOverflow{});
    }
    return true;
}

void SupervisorPipes::stop(Ending ending) {
    if (!m_stopped) {
        m_stopped = std::move(ending);
        m_end_of_grace = std::chrono::steady_clock::now() + k_stop_grace;
        shutdown(m_control.ours.get(), SHUT_WR);
    }
}

}  // namespace kernelpad
