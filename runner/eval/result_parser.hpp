#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/limits.hpp"
#include "common/job/result_lines.hpp"
#include "runner/sandbox/stage_runner.hpp"

namespace kernelpad {

// A control character counts as the six bytes that it becomes in JSON.
inline constexpr std::size_t k_max_result_pipe_bytes = 16 * k_mib;
inline constexpr std::size_t k_max_result_keys = 16 * k_max_cases;

// Reads a harness's `key: value` lines as kernelbot does, in pieces of any size. It trims only ASCII blanks.
// The lines after an `.error` or a `.message`, up to the next key of the protocol, stay part of that value.
class ResultParser {
public:
    // False once a limit is passed. All that follows is dropped.
    bool feed(std::string_view bytes);

    // Takes a last line that has no line break, too.
    [[nodiscard]] ResultLines finish();

    [[nodiscard]] const std::vector<KeyArrival>& arrivals() const { return m_arrivals; }

private:
    void take_text(std::string_view bytes);
    void take_line(std::string_view line);
    void end_message();

    ResultLines m_lines;
    std::vector<KeyArrival> m_arrivals;
    std::string m_partial;
    // The message that further lines would continue, if any.
    std::string m_message_key;
    std::string m_message;
    std::size_t m_weight = 0;
    bool m_full = false;
};

}  // namespace kernelpad
