#include "runner/check/input_search.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "common/text/text.hpp"
#include "runner/system/cancellation.hpp"

namespace kernelpad {
namespace {

constexpr std::size_t k_most_mixed_failures = 5;
// A mixed case can be far larger than any of the task's own. It is dropped once it has taken this many times longer.
constexpr int k_slowest_mixed_in_own = 5;
constexpr std::chrono::seconds k_least_mixed_step{3};

bool is_no_smaller(const Case& parameters, const Case& other) {
    return std::ranges::all_of(other, [&](const json::key_value_pair& theirs) {
        const json::value* ours = parameters.if_contains(theirs.key());
        if (ours == nullptr || !ours->is_number() || !theirs.value().is_number()) {
            return ours != nullptr && *ours == theirs.value();
        }
        return ours->to_number<double>() >= theirs.value().to_number<double>();
    });
}

class InputSearch {
public:
    InputSearch(std::span<const PlannedInput> inputs, const SearchLimits& limits, const StartSession& start_session)
        : m_inputs(inputs), m_limits(limits), m_start_session(start_session) {}

    Exploration run() {
        std::size_t number = 0;
        try {
            for (; number < m_inputs.size() && !has_found_enough() && Clock::now() < m_end; ++number) {
                if (cancellation_requested()) {
                    return std::move(m_found);
                }
                explore(number);
                // If none of the task's own cases can be played, no mixed one can.
                if (m_inputs[number].is_mixed && m_found.checked == 0) {
                    break;
                }
            }
        } catch (const AuditTimedOut&) {  // NOLINT(bugprone-empty-catch): `number` tells how far it got.
        }
        if (m_found.checked == 0 && !m_first_obstacle.empty()) {
            // No input is at fault, so none counts as one that the reference failed.
            m_found.dropped = 0;
            m_found.shortfall = "the task cannot be run apart from its harness: " + m_first_obstacle;
        } else if (number < m_inputs.size() && !has_found_enough()) {
            m_found.shortfall = fmt::format("the limit of {} seconds was reached, which grows with test_timeout",
                                            m_limits.total.count());
        }
        return std::move(m_found);
    }

private:
    using Clock = std::chrono::steady_clock;

    [[nodiscard]] bool has_found_enough() const {
        return m_found.failures.size() >= k_most_mixed_failures ||
               (!m_found.failures.empty() && !m_found.failures.back().is_mixed);
    }

    void explore(std::size_t number) {
        const PlannedInput& input = m_inputs[number];
        // Another seed would only repeat the warning, and use up those that other cases could give.
        if (std::ranges::count(m_reported, without_seed(input.parameters)) > 0) {
            return;
        }
        if (input.is_mixed != std::exchange(m_is_mixing, input.is_mixed)) {
            m_session.reset();
        }
        std::optional<Round> round = is_known_to_fail(input) ? std::nullopt : play(number);
        // A kernel may have run out of memory only because it keeps something for each of the many shapes.
        if (round && round->outcome == Round::Outcome::failed) {
            round = play(number);
        }
        ++(round ? m_found.checked : m_found.dropped);
        if (round && round->outcome != Round::Outcome::right) {
            m_found.failures.push_back({.spec = case_line(input.parameters),
                                        .is_mixed = input.is_mixed,
                                        .reason = reason_of(*round),
                                        .replay = replay_line(input.parameters),
                                        .seed = input.job_seed});
            m_reported.push_back(without_seed(input.parameters));
        }
    }

    [[nodiscard]] static std::string reason_of(const Round& round) {
        const bool is_wrong = round.outcome == Round::Outcome::wrong_output;
        return (is_wrong ? "the output is wrong" : replace_all(round.problem, "the player", "the submission")) +
               replace_all(round.detail, "\\n", "\n");
    }

    [[nodiscard]] bool is_known_to_fail(const PlannedInput& input) const {
        const Case shape = without_seed(input.parameters);
        const auto is_too_large = [&](const Case& slow) { return is_no_smaller(shape, slow); };
        return std::ranges::count(m_fatal, shape) > 0 || (input.is_mixed && std::ranges::any_of(m_slow, is_too_large));
    }

    // Returns nothing if the input fails without the submission.
    std::optional<Round> play(std::size_t number) {
        while (true) {
            try {
                if (!passes_alone(number)) {
                    return std::nullopt;
                }
                Round round = m_session->play({number});
                if (round.outcome == Round::Outcome::failed) {
                    m_session.reset();
                }
                return round;
            } catch (const RefereeMustRestart&) {
                m_session.reset();
            }
        }
    }

    bool passes_alone(std::size_t number) {
        const SessionLimits limits = session_limits();
        if (!m_session) {
            m_session = m_start_session(limits);
        }
        const Clock::time_point began = Clock::now();
        Round trial{.outcome = Round::Outcome::failed, .problem = m_session->examine(number, false).obstacle};
        const bool is_examined = trial.problem.empty();
        if (is_examined) {
            trial = m_session->play({number, m_session->has_reference() ? Kernel::reference : Kernel::idle});
        }
        const Clock::duration spent = Clock::now() - began;
        if (trial.outcome == Round::Outcome::right) {
            m_slowest_own = m_is_mixing ? m_slowest_own : std::max(m_slowest_own, spent);
            m_quickest = std::min(m_quickest.value_or(std::pair(spent, number)), std::pair(spent, number));
            return true;
        }
        if (m_first_obstacle.empty()) {
            m_first_obstacle = trial.problem + trial.detail;
        }
        if (trial.outcome == Round::Outcome::failed && (is_examined || !is_referee_sound())) {
            m_fatal.push_back(without_seed(m_inputs[number].parameters));
            if (spent >= *limits.trusted_step) {
                m_slow.push_back(m_fatal.back());
            }
            m_session.reset();
        }
        return false;
    }

    // After a fault of the device a referee lives on, and fails on every input.
    [[nodiscard]] bool is_referee_sound() const {
        return m_session->is_alive() && (!m_quickest || m_session->examine(m_quickest->second, false).obstacle.empty());
    }

    [[nodiscard]] SessionLimits session_limits() const {
        SessionLimits limits{.deadline = m_end + (2 * m_limits.step), .round = m_limits.step};
        limits.trusted_step = m_limits.step;
        if (m_is_mixing) {
            const auto usual = std::chrono::ceil<std::chrono::seconds>(k_slowest_mixed_in_own * m_slowest_own);
            limits.trusted_step = std::min(m_limits.step, std::max(k_least_mixed_step, usual));
            limits.round = std::min(m_limits.step, *limits.trusted_step + m_limits.submission_margin);
        }
        return limits;
    }

    std::span<const PlannedInput> m_inputs;
    SearchLimits m_limits;
    const StartSession& m_start_session;
    Clock::time_point m_end = Clock::now() + m_limits.total;
    std::unique_ptr<Session> m_session;
    bool m_is_mixing = false;
    Exploration m_found;
    std::string m_first_obstacle;
    // These cases have a failure, and are kept without their seeds.
    std::vector<Case> m_reported;

    // These are the times of trusted code. The quickest comes with the number of its input.
    Clock::duration m_slowest_own{};
    std::optional<std::pair<Clock::duration, std::size_t>> m_quickest;
    // These cases have cost a referee, and the slow ones did so by their time.
    std::vector<Case> m_fatal;
    std::vector<Case> m_slow;
};

}  // namespace

Exploration search_inputs(std::span<const PlannedInput> inputs, const SearchLimits& limits,
                          const StartSession& start_session) {
    return InputSearch(inputs, limits, start_session).run();
}

}  // namespace kernelpad
