#pragma once

#include <chrono>
#include <optional>
#include <span>
#include <type_traits>

#include "common/job/result_lines.hpp"
#include "runner/audit/freezer.hpp"
#include "runner/audit/participant.hpp"
#include "runner/audit/session.hpp"
#include "runner/system/device_lease.hpp"

namespace kernelpad {

struct SessionLimits {
    Participant::Deadline deadline;
    // A round of the submission that takes longer has stalled.
    std::chrono::seconds round{};
    // If this is set, a case also fails once the task's own code has spent that long on one request.
    std::optional<std::chrono::seconds> trusted_step;
};

// A session throws this if its referee's warm start was not like a cold one. The next session's will be.
struct RefereeMustRestart {};

// Runs the referee and the submission's player in a sandbox each. The referee forks the control.
//
// The runner sends the referee one line in the form of a case. The answer is `key: value` lines, and the last is
// `done`:
//
//     do: examine; case: 3; is_ranked: True        the members of CaseFacts
//     do: connect                                  the socket of the player comes with this line
//     do: play; case: 3; kernel: idle; calls: 8; head_start_ns: 0; delay_ns: 0; is_frozen: False
//
// A round is answered with the times `began`, `released` and `ended` of the monotonic clock, and is done as `right`,
// `wrong`, `late`, `gone` or `failed`. If the player is to be frozen, the referee first says that it is `ready` on some
// `cpu`, waits for a line, copies the inputs, and says that they are `released`.
class SandboxedSession final : public Session {
public:
    SandboxedSession(const BuildContext& context, AuditPrograms programs, std::span<const Case> cases,
                     SessionLimits limits);
    SandboxedSession(const SandboxedSession&) = delete;
    SandboxedSession& operator=(const SandboxedSession&) = delete;
    ~SandboxedSession() override;

    [[nodiscard]] bool has_reference() const override { return m_programs.has_reference; }
    [[nodiscard]] bool is_alive() const override { return !m_referee->has_ended(); }
    [[nodiscard]] CaseFacts examine(std::size_t case_number, bool is_ranked) override;
    [[nodiscard]] Round play(const RoundSpec& spec) override;
    [[nodiscard]] double contention() override;

private:
    // The submission is kept from disturbing a measurement that is not its own.
    template <typename Measure>
    std::invoke_result_t<const Measure&> while_frozen(const Measure& measure) {
        if (!m_freezer) {
            return measure();
        }
        m_freezer->freeze();
        auto measured = measure();
        m_freezer->thaw();
        return measured;
    }

    void start_player();
    [[nodiscard]] Participant::Deadline trusted_deadline() const;
    [[nodiscard]] Round play_once(const RoundSpec& spec);
    [[nodiscard]] Round read_round(const ResultLines& answer, std::optional<double> start_ns, bool is_submission);
    // The answer has no `done` if the referee has gone or the deadline has passed.
    [[nodiscard]] ResultLines receive(Participant::Deadline deadline);
    [[nodiscard]] Round failure_of(Participant& participant, std::string_view name);

    AuditPrograms m_programs;
    SessionLimits m_limits;
    Isolation m_isolation;
    bool m_has_gpus;
    Cpus m_cpus;
    DeviceLease m_lease;
    std::optional<Participant> m_referee;
    std::optional<Participant> m_player;
    std::optional<Freezer> m_freezer;
    // It is set if players are frozen while their inputs are written. The control is too, so that it shows the cost.
    std::optional<Freezer> m_control_freezer;
};

}  // namespace kernelpad
