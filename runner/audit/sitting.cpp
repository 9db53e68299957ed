#include "runner/audit/sitting.hpp"

#include <future>

#include <sys/socket.h>

#include "common/text/text.hpp"
#include "common/text/utf8.hpp"
#include "runner/system/cancellation.hpp"
#include "runner/system/device_turn.hpp"
#include "runner/toolchain/python_build.hpp"

namespace kernelpad {
namespace {

constexpr std::size_t k_max_message_width = 1000;
// For a player that has hung up to end, and so to tell how.
constexpr std::chrono::seconds k_last_words{3};

class RefereeLines {
public:
    explicit RefereeLines(const SittingOrder& order) : m_order(order) {}

    // False once there is enough.
    bool feed(std::string_view bytes) {
        m_text += bytes;
        for (std::size_t end = 0; !m_is_enough && (end = m_text.find('\n')) != std::string::npos;) {
            const std::string line = clean_utf8(m_text.substr(0, end));
            m_text.erase(0, end + 1);
            const std::size_t colon = std::min(line.find(": "), line.size());
            take(line.substr(0, colon), line.substr(std::min(colon + 2, line.size())));
        }
        return !m_is_enough;
    }

    [[nodiscard]] bool is_enough() const { return m_is_enough; }
    [[nodiscard]] Sitting sitting() && { return std::move(m_sitting); }

private:
    void take(const std::string& key, const std::string& value) {
        if (key == "round") {
            const auto now = std::chrono::steady_clock::now();
            m_first = m_sitting.rounds_ns.empty() ? now : m_first;
            m_sitting.rounds_ns.push_back(parse_number<double>(value).value_or(0));
            m_is_enough = m_order.is_enough(m_sitting.rounds_ns, std::chrono::duration<double>(now - m_first).count());
        } else if (key == "wrong") {
            m_sitting.wrong = printable_line(value, k_max_message_width);
        } else if (key == "trouble") {
            m_sitting.trouble = "the referee could not go on";
            m_sitting.detail = ": " + printable_line(value, k_max_message_width);
        } else if (key == "calls") {
            m_sitting.calls_in_round = parse_number<std::size_t>(value).value_or(1);
        } else if (key == "varies") {
            m_sitting.inputs_vary = value == "True";
        } else if (key == "plan") {
            m_sitting.plan = value;
        }
    }

    const SittingOrder& m_order;
    Sitting m_sitting;
    std::string m_text;
    std::chrono::steady_clock::time_point m_first;
    bool m_is_enough = false;
};

// Nothing if either must be started again.
std::optional<Sitting> try_sitting(Party& referee, Party& player, const SittingOrder& order) {
    const SocketPair link = make_socket_pair();
    Pipe dismissal = make_pipe();
    RefereeLines lines(order);
    referee.command.input = link.ours.get();
    referee.command.read_result = [&lines](std::string_view bytes) { return lines.feed(bytes); };
    player.command.input = link.theirs.get();
    player.command.stop = dismissal.read_end.get();

    // Whichever way either ends, the other must not wait for it.
    const auto start = [&link](Party& party) {
        const std::shared_ptr<void> hang_up(nullptr, [&link](void*) { shutdown(link.ours.get(), SHUT_RDWR); });
        return party.starter.try_start(party.command, party.kind);
    };
    auto playing = std::async(std::launch::async, start, std::ref(player));
    const std::optional<StartOutcome> judged = start(referee);
    if (!lines.is_enough()) {
        playing.wait_for(k_last_words);
    }
    dismissal.write_end.close();
    const std::optional<StartOutcome> played = playing.get();

    const bool is_enough = lines.is_enough();
    Sitting sitting = std::move(lines).sitting();
    if (is_enough || sitting.failed()) {
        return sitting;
    }
    if (!judged || !played) {
        return std::nullopt;
    }
    const bool has_stalled = std::holds_alternative<TimedOut>(judged->outcome.ending);
    const ConfinedOutcome& culprit =
        has_stalled || exited_cleanly(judged->outcome.ending) ? played->outcome : judged->outcome;
    sitting.trouble =
        has_stalled ? "the player stalled"
                    : (&culprit == &played->outcome ? "the player " : "the referee ") + describe_ending(culprit.ending);
    sitting.detail = trim(culprit.err).empty() ? "" : ": " + last_exception(culprit.err);
    return sitting;
}

}  // namespace

Sitting hold_sitting(Party referee, Party player, const SittingOrder& order, const Gpus& gpus,
                     std::chrono::seconds limit) {
    const DeviceTurn turn(player.command.uses_gpus ? gpus : Gpus(), DeviceTurn::Waiting::silent);
    for (const Party* party : {&referee, &player}) {
        write_file(party->starter.program().cases_folder() / "cases.txt", cases_file({&order.parameters, 1}));
    }
    referee.command.environment["POPCORN_FD"] = std::to_string(k_result_descriptor);
    referee.command.timeout = limit;
    player.command.timeout = limit + (2 * k_last_words);
    while (!cancellation_requested()) {
        if (std::optional<Sitting> sitting = try_sitting(referee, player, order)) {
            return *std::move(sitting);
        }
    }
    return {.trouble = "the job was cancelled"};
}

}  // namespace kernelpad
