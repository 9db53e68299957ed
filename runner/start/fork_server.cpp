#include "runner/start/fork_server.hpp"

#include <array>

#include <fcntl.h>
#include <unistd.h>

#include "common/job/stages.hpp"
#include "common/text/text.hpp"
#include "common/text/utf8.hpp"
#include "runner/sandbox/variables.hpp"
#include "runner/system/descriptor_passing.hpp"

namespace kernelpad {
namespace {

constexpr std::size_t k_command_descriptors = k_control_descriptor + 1;

// Sends the descriptors in the order of their numbers. Returns false if the fork server is gone.
bool send_descriptors(int socket, char request, const std::map<int, int>& descriptors) {
    std::array<int, k_command_descriptors> numbers{};
    for (const auto& [number, descriptor] : descriptors) {
        numbers.at(number) = descriptor;
    }
    return send_with_descriptors(socket, std::string(1, request), numbers);
}

}  // namespace

ForkServer::ForkServer(const Sandbox& sandbox, const Box& box, const HarnessProgram& program,
                       const std::vector<std::string>& modules)
    : m_sandbox(sandbox), m_box(box), m_resident(sandbox.device(), sandbox.isolation(), program.command.uses_gpus) {
    ConfinedCommand command = program.command;
    command.argv = {command.argv.front(), fs::path(program.startup_variables.at("PYTHONPATH")) / k_fork_server_script};
    command.argv.insert(command.argv.end(), modules.begin(), modules.end());
    merge_variables(command.environment, program.startup_variables);
    command.timeout = k_max_job_time;
    command.input = m_link.theirs.get();
    command.stop = m_stop.read_end.get();
    m_resident.attach(command);
    m_run = std::async(std::launch::async, [this, command = std::move(command)] {
        const Descriptor closed_at_the_end = std::move(m_link.theirs);
        return m_sandbox.run(m_box, command);
    });
}

std::optional<ForkServer::ColdReason> ForkServer::wait_for_imports(std::chrono::seconds limit) {
    const std::string line =
        m_resident.wait_for_imports(m_link.ours.get(), limit) ? read_line() : "packages it is too slow";
    if (line == "ready") {
        return std::nullopt;
    }
    const std::optional<ConfinedOutcome> own_outcome = end();
    if (line.empty()) {
        return ColdReason{Scope::packages,
                          "the fork server " + (own_outcome ? describe_ending(own_outcome->ending) : "did not start")};
    }
    const std::string reason = printable_line(clean_utf8(line.substr(line.find(' ') + 1)));
    if (line.starts_with("submodules")) {
        return ColdReason{Scope::submodules, reason, reason.substr(0, reason.find(' '))};
    }
    return ColdReason{Scope::packages, reason};
}

std::variant<ForkServer::Run, ForkServer::ColdReason> ForkServer::run(const ConfinedCommand& command, bool may_spawn) {
    if (!m_resident.can_serve(command)) {
        end();
        return ColdReason{Scope::packages, "the GPU's driver does not work in a fork server's sandbox"};
    }
    const ResidentSandbox::Service service = m_resident.serve(command);
    SandboxSpec spec = m_sandbox.prepare(m_box, command);
    spec.gives_up_devices = m_resident.must_give_up_devices(command);
    SupervisorPipes pipes(spec, command);
    std::map<int, int> descriptors = pipes.supervisor_command().descriptors;
    const Descriptor nothing(open("/dev/null", O_RDWR | O_CLOEXEC));
    descriptors.emplace(STDIN_FILENO, nothing.get());
    // The spawn server is forked before the spec is read, so it would keep the GPU.
    if (!send_descriptors(m_link.ours.get(), may_spawn && !spec.gives_up_devices ? 's' : '-', descriptors)) {
        end();
    }

    std::string words;
    std::optional<ConfinedOutcome> own_outcome;
    const auto wait = [&] {
        words = is_alive() ? read_line() : "";
        if (words.empty() || words.ends_with("last")) {
            own_outcome = end();
        }
        return -SIGKILL;
    };
    const auto now = [this] { return m_sandbox.device().now(); };
    ConfinedOutcome outcome = pipes.finish({m_link.ours.get(), [this] { end(); }, wait, now});

    if (words.starts_with("packages") || words.starts_with("submodules")) {
        return ColdReason{words.starts_with("submodules") ? Scope::submodules : Scope::packages,
                          "the job changes a variable or a limit that its packages read as they are imported"};
    }
    // The kernel may have killed a process for a limit, which only the supervisor's last look would tell.
    if (is_alive() && std::holds_alternative<Signalled>(outcome.ending)) {
        own_outcome = end();
    }
    if (own_outcome && std::holds_alternative<OverLimit>(own_outcome->ending)) {
        outcome.ending = own_outcome->ending;
    } else if (words.empty() && std::holds_alternative<Signalled>(outcome.ending)) {
        return ColdReason{Scope::packages, "the fork server ended early"};
    } else if (std::optional<OverLimit> over = Sandbox::check_disk(spec)) {
        outcome.ending = *std::move(over);
    }
    return Run{std::move(outcome), contains(words, "cold-workers")};
}

std::string ForkServer::read_line() const {
    std::string line;
    for (char byte = 0; TEMP_FAILURE_RETRY(read(m_link.ours.get(), &byte, 1)) == 1; line += byte) {
        if (byte == '\n') {
            return line;
        }
    }
    return {};
}

std::optional<ConfinedOutcome> ForkServer::end() noexcept try {
    m_stop.write_end.close();
    return is_alive() ? std::optional(m_run.get()) : std::nullopt;
} catch (const std::exception&) {
    // A cold start will meet the same trouble, and report it.
    return std::nullopt;
}

}  // namespace kernelpad
