#include "runner/audit/sandboxed_session.hpp"

#include <array>

#include <fmt/format.h>

#include "common/text/text.hpp"
#include "common/text/utf8.hpp"
#include "runner/audit/contention.hpp"
#include "runner/harness/kernelpad/audit_cpu.hpp"
#include "runner/toolchain/python_build.hpp"

namespace kernelpad {
namespace {

constexpr std::size_t k_max_message_width = 1000;
// A starter gives up parts of a warm start first and then all of it, so this many starts always end in a cold one.
constexpr int k_most_starts = 4;

constexpr std::array k_kernel_names{"submission", "reference", "idle", "delay"};

double monotonic_ns() {
    return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// Thaws the player, and returns the time from which it could work. That is unknown if it may have been running.
std::optional<double> start_clock(Freezer& freezer) {
    // The check below is on the clock, and takes several times as long with cold caches.
    static_cast<void>(freezer.time_used_while_frozen());
    const double thaw_ns = monotonic_ns();
    // A player that has escaped the freezer gains nothing, since its clock then starts that much earlier.
    const std::optional<std::chrono::nanoseconds> used = freezer.time_used_while_frozen();
    freezer.thaw();
    return used ? std::optional(thaw_ns - static_cast<double>(used->count())) : std::nullopt;
}

std::string text_of(const ResultLines& answer, std::string_view key) {
    return printable_line(answer.find(key).value_or(""), k_max_message_width);
}

}  // namespace

SandboxedSession::SandboxedSession(const BuildContext& context, AuditPrograms programs, std::span<const Case> cases,
                                   SessionLimits limits)
    : m_programs(std::move(programs)),
      m_limits(limits),
      m_isolation(context.sandbox.isolation()),
      m_has_gpus(m_programs.player.command.uses_gpus && !context.gpus.devices.empty()),
      m_cpus(context.sandbox.device().cpus()),
      m_lease(context.sandbox.device(), DeviceUse::timed) {
    for (const AuditProgram* program : {&m_programs.referee, &m_programs.player}) {
        write_file(program->starter.program().cases_folder() / "cases.txt", cases_file(cases));
    }
    m_referee.emplace(m_programs.referee, m_limits.deadline);
    // Trying it on the referee settles, without the submission, whether this machine lets us freeze a sandbox.
    const pid_t referee = m_referee->await_greeting(m_limits.deadline);
    if (Freezer(subreaper_of(referee, m_isolation)).freeze() && !m_has_gpus) {
        m_control_freezer.emplace(referee);
    }
}

SandboxedSession::~SandboxedSession() {
    m_freezer.reset();
    m_control_freezer.reset();
    // A participant that ends by itself leaves its fork server fit for another start.
    for (std::optional<Participant>* participant : {&m_referee, &m_player}) {
        try {
            if (*participant) {
                (*participant)->finish();
            }
        } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): a start that failed has shown already.
        }
    }
}

void SandboxedSession::start_player() {
    m_freezer.reset();
    m_player.emplace(m_programs.player, m_limits.deadline);
    const pid_t player = m_player->await_greeting(std::chrono::steady_clock::now() + m_limits.round);
    m_freezer.emplace(subreaper_of(player, m_isolation));
    m_referee->send_line("do: connect", {m_player->socket()});
    static_cast<void>(receive(m_limits.deadline));
}

Participant::Deadline SandboxedSession::trusted_deadline() const {
    return m_limits.trusted_step ? std::chrono::steady_clock::now() + *m_limits.trusted_step : m_limits.deadline;
}

ResultLines SandboxedSession::receive(Participant::Deadline deadline) {
    ResultLines answer;
    while (!answer.find("done")) {
        const std::optional<std::string> line = m_referee->receive_line(std::min(deadline, m_limits.deadline));
        if (!line) {
            break;
        }
        const std::string text = clean_utf8(*line);
        const std::size_t colon = std::min(text.find(':'), text.size());
        answer.set(text.substr(0, colon), trim(std::string_view(text).substr(std::min(colon + 1, text.size()))));
    }
    if (std::chrono::steady_clock::now() >= m_limits.deadline) {
        throw AuditTimedOut();
    }
    return answer;
}

Round SandboxedSession::failure_of(Participant& participant, std::string_view name) {
    if (m_freezer) {
        m_freezer->thaw();
    }
    const std::optional<StartOutcome>& started = participant.finish();
    if (!started && &participant == &*m_referee) {
        throw RefereeMustRestart();
    }
    const ConfinedOutcome outcome = started ? started->outcome : ConfinedOutcome();
    const bool is_passive =
        !std::holds_alternative<Exited>(outcome.ending) && !std::holds_alternative<TimedOut>(outcome.ending);
    // For a signal, Python adds only stacks and a list of its modules.
    const std::string words = last_exception(outcome.err.substr(0, outcome.err.find("Fatal Python error: ")));
    return {.outcome = Round::Outcome::failed,
            .problem = fmt::format("the {} {}{}", name, is_passive ? "was " : "", describe_ending(outcome.ending)),
            .detail = words.empty() ? "" : ": " + words};
}

CaseFacts SandboxedSession::examine(std::size_t case_number, bool is_ranked) {
    m_referee->send_line(case_line({{"do", "examine"}, {"case", case_number}, {"is_ranked", is_ranked}}));
    const ResultLines answer = receive(trusted_deadline());
    if (!answer.find("done")) {
        const Round failure = failure_of(*m_referee, "referee");
        return {.obstacle = failure.problem + failure.detail};
    }
    return {.obstacle = text_of(answer, "message"),
            .weakness = text_of(answer, "weakness"),
            .most_calls = static_cast<std::size_t>(answer.number("most_calls").value_or(1)),
            .floor_ns = answer.number("floor_ns").value_or(0),
            .reference_ns = answer.number("reference_ns").value_or(0),
            .takes_head_start = answer.find("takes_head_start") == "True",
            .is_direct = answer.find("is_direct") == "True",
            .fits_cpu_cache = answer.find("fits_cpu_cache") == "True",
            .harness_flushes_caches = answer.find("harness_flushes_caches") == "True"};
}

Round SandboxedSession::play(const RoundSpec& spec) {
    if (spec.kernel != Kernel::submission) {
        return while_frozen([&] { return play_once(spec); });
    }
    if (!m_player) {
        start_player();
    }
    Round round = play_once(spec);
    for (int start = 1; start < k_most_starts && round.outcome == Round::Outcome::failed && !m_player->finish();
         ++start) {
        start_player();
        round = play_once(spec);
    }
    return round;
}

Round SandboxedSession::play_once(const RoundSpec& spec) {
    const bool is_submission = spec.kernel == Kernel::submission;
    const auto deadline = is_submission ? std::chrono::steady_clock::now() + m_limits.round : trusted_deadline();
    m_referee->send_line(case_line({{"do", "play"},
                                    {"case", spec.case_number},
                                    {"kernel", k_kernel_names.at(static_cast<std::size_t>(spec.kernel))},
                                    {"calls", spec.calls},
                                    {"head_start_ns", spec.head_start_ns},
                                    {"delay_ns", spec.kernel == Kernel::delay ? k_known_delay_ns : 0.0},
                                    {"is_frozen", m_control_freezer.has_value()}}));
    ResultLines answer = receive(deadline);
    std::optional<double> start_ns;
    if (answer.find("done") == "ready") {
        Freezer& freezer = is_submission ? m_freezer.value() : m_control_freezer.value();
        const harness::detail::StayOnCpu stay(static_cast<int>(answer.number("cpu").value_or(-1)));
        freezer.freeze();
        m_referee->send_line("do: release");
        answer = receive(deadline);
        start_ns = start_clock(freezer);
        answer = answer.find("done") == "released" ? receive(deadline) : answer;
    }
    if (answer.find("done").value_or("").empty() && std::chrono::steady_clock::now() >= deadline) {
        return {.outcome = Round::Outcome::failed, .problem = "the player stalled"};
    }
    return read_round(answer, start_ns, is_submission);
}

Round SandboxedSession::read_round(const ResultLines& answer, std::optional<double> start_ns, bool is_submission) {
    const std::string_view done = answer.find("done").value_or("");
    const std::string detail = ": " + text_of(answer, "message");
    if (done == "right") {
        const auto number = [&](std::string_view key) { return answer.number(key).value_or(0); };
        return {.elapsed_ns = number("ended") - std::max(number("began"), start_ns.value_or(0)),
                .input_copy_ns = number("released") - number("began"),
                .device_copy_ns = number("device_copy_ns"),
                .was_queued = answer.find("was_queued") == "True",
                .listed_values = number("listed_values")};
    }
    if (done == "wrong") {
        return {.outcome = Round::Outcome::wrong_output,
                .problem = "the output is wrong for a fresh input",
                .detail = detail};
    }
    if (done == "late") {
        return {.outcome = Round::Outcome::failed, .problem = "the output changed after the call had returned"};
    }
    if (done == "failed") {
        return {.outcome = Round::Outcome::failed, .problem = "the referee could not go on", .detail = detail};
    }
    // The control shares the referee's stderr.
    return done == "gone" && is_submission ? failure_of(*m_player, "player") : failure_of(*m_referee, "referee");
}

double SandboxedSession::contention() {
    return while_frozen([&] { return measure_contention(m_cpus); });
}

}  // namespace kernelpad
