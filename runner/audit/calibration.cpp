#include "runner/audit/calibration.hpp"

#include <algorithm>

namespace kernelpad {
namespace {

// The first round of each size builds views and touches pages, so it is seldom the quickest.
constexpr int k_idle_rounds = 3;
constexpr std::size_t k_idle_calls = 16;

// Reading a clock takes longer than this.
constexpr double k_least_floor_ns = 10;

// A real output is not always as near in the caches as the idle one.
constexpr double k_margin_on_hand_over = 1.15;
// A large output that the kernel need not have written may be in no cache at all, such as a view of the input or the
// scattered objects of a Python list. Its floor is far below its hand-over.
constexpr double k_margin_on_cold_output = 2;
constexpr double k_least_large_output_ns = 20e3;
constexpr double k_least_hand_over_in_floors = 50;
constexpr double k_noise_of_device_copy = 0.1;
constexpr double k_slack_per_call_ns = 1200;
// The first call of a round finds its code colder than the others do, which the idle kernel does not show.
constexpr double k_slack_per_round_ns = 60e3;

std::optional<Round> quickest_round(Session& session, const RoundSpec& spec) {
    std::optional<Round> quickest;
    for (int count = 0; count < k_idle_rounds; ++count) {
        const Round round = session.play(spec);
        if (round.outcome != Round::Outcome::right) {
            return std::nullopt;
        }
        quickest = quickest.value_or(round);
        for (double Round::* time : {&Round::elapsed_ns, &Round::input_copy_ns, &Round::device_copy_ns}) {
            (*quickest).*time = std::min((*quickest).*time, round.*time);
        }
    }
    return quickest;
}

// The referee waits out the whole head start of a delay, so the delay shows only if the gate holds and the clock waits
// for the device.
bool sees_known_delay(Session& session, std::size_t case_number) {
    constexpr double head_start_ns = 2 * k_known_delay_ns;
    const std::optional<Round> idle = quickest_round(session, {case_number, Kernel::idle, 1, head_start_ns});
    const std::optional<Round> delayed = quickest_round(session, {case_number, Kernel::delay, 1, head_start_ns});
    return idle && delayed && delayed->elapsed_ns - idle->elapsed_ns > k_known_delay_ns / 2;
}

}  // namespace

double HandOver::resolution_ns(std::size_t calls) const {
    return (margin * per_call_ns) + (k_noise_of_device_copy * device_copy_ns) + k_slack_per_call_ns +
           ((per_round_ns + k_slack_per_round_ns) / static_cast<double>(calls));
}

double HandOver::time_per_call(const Round& round, std::size_t calls) const {
    return std::max(0.0, (round.elapsed_ns / static_cast<double>(calls)) - device_copy_ns);
}

std::optional<HandOver> measure_hand_over(Session& session, std::size_t case_number, const CaseFacts& facts) {
    const std::size_t calls = std::min(facts.most_calls, k_idle_calls);
    const std::optional<Round> one = quickest_round(session, {case_number, Kernel::idle, 1});
    const std::optional<Round> many =
        one && calls > 1 ? quickest_round(session, {case_number, Kernel::idle, calls}) : one;
    if (!many) {
        return std::nullopt;
    }
    const auto count = static_cast<double>(calls);
    HandOver hand_over{.input_copy_ns = many->input_copy_ns / count, .device_copy_ns = many->device_copy_ns / count};
    const double one_ns = hand_over.time_per_call(*one, 1);
    const double many_ns = hand_over.time_per_call(*many, calls) * count;
    hand_over.per_call_ns = calls > 1 ? std::max(0.0, (many_ns - one_ns) / (count - 1)) : one_ns;
    hand_over.per_round_ns = std::max(0.0, one_ns - hand_over.per_call_ns);
    const bool may_be_cold =
        !facts.is_direct &&
        hand_over.per_call_ns > std::max(k_least_large_output_ns, k_least_hand_over_in_floors * facts.floor_ns);
    hand_over.margin = may_be_cold ? k_margin_on_cold_output : k_margin_on_hand_over;
    return hand_over;
}

Calibration calibrate(Session& session, std::size_t case_number, bool is_ranked) {
    Calibration calibration{.facts = session.examine(case_number, is_ranked)};
    CaseFacts& facts = calibration.facts;
    facts.floor_ns = std::max(facts.floor_ns, k_least_floor_ns);
    if (!facts.obstacle.empty()) {
        return calibration;
    }
    const Round trial = session.play({case_number, session.has_reference() ? Kernel::reference : Kernel::idle});
    if (trial.outcome != Round::Outcome::right) {
        facts.obstacle = "the audit fails without the submission too: " + trial.problem + trial.detail;
    } else if (is_ranked && facts.takes_head_start && !sees_known_delay(session, case_number)) {
        facts.weakness = "the referee does not see a known delay on this GPU, so it checks only the outputs";
    } else if (is_ranked) {
        calibration.hand_over = measure_hand_over(session, case_number, facts);
        facts.obstacle = calibration.hand_over ? "" : "the hand-over cannot be timed on this machine";
    }
    return calibration;
}

}  // namespace kernelpad
