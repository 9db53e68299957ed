#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <string_view>

#include "common/base/clock.hpp"
#include "common/base/process.hpp"
#include "runner/sandbox/excerpt.hpp"
#include "runner/sandbox/orders.hpp"

namespace kernelpad {

// Gets the bytes of the result pipe as they arrive. Returning false ends the command.
using ResultReader = std::function<bool(std::string_view)>;

struct ConfinedOutcome {
    Ending ending;
    std::string out;
    std::string err;
    bool left_processes = false;
    ResourceUsage usage;
    double seconds = 0;
    WallTime start;
    WallTime end;
};

// The runner's side of one supervisor: the descriptors between them, and the reading of all that comes back.
class Exchange {
public:
    Exchange(const Orders& orders, std::size_t output_bytes, ResultReader reader);

    [[nodiscard]] Command supervisor_command() const;

    // Stops the command at the deadline or on cancellation. Throws if it never started.
    [[nodiscard]] ConfinedOutcome finish(Child& supervisor, std::chrono::seconds timeout);

private:
    void read_until_exit(Child& supervisor, std::chrono::seconds timeout);
    bool read_once(Descriptor& source);
    void stop(Ending ending);

    Descriptor m_orders;
    Pipe m_out = make_pipe();
    Pipe m_err = make_pipe();
    Pipe m_result = make_pipe();
    Descriptor m_control;
    Descriptor m_supervisor_control;

    Excerpt m_out_text;
    Excerpt m_err_text;
    ResultReader m_reader;
    std::string m_report;
    // Why we stopped the command, if we did.
    std::optional<Ending> m_stopped;
    std::chrono::steady_clock::time_point m_deadline;
};

}  // namespace kernelpad
