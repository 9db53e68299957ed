#pragma once

#include <atomic>
#include <span>
#include <string>
#include <string_view>

#include "common/json/json.hpp"

namespace kernelpad {

enum class ExitCode { passed = 0, submission_failed = 1, bad_input = 2, not_carried_out = 3, interrupted = 130 };

// What --json and --brief ask for. Brief JSON is printed on one line.
enum class JsonForm { none, full, brief };

// Prints data to stdout, and everything else to stderr.
class Console {
public:
    explicit Console(JsonForm json_form);
    Console(const Console&) = delete;
    Console& operator=(const Console&) = delete;

    // With --json a verb prints exactly one document, or throws before it has printed any.
    [[nodiscard]] bool wants_json() const { return m_json_form != JsonForm::none; }
    [[nodiscard]] bool wants_brief() const { return m_json_form == JsonForm::brief; }
    [[nodiscard]] bool wants_colour() const { return m_wants_colour; }
    [[nodiscard]] bool has_printed() const { return m_has_printed; }

    // A quiet console shows no notes and no status. It still shows warnings and errors.
    void make_quiet() { m_is_quiet = true; }
    [[nodiscard]] bool is_quiet() const { return m_is_quiet; }

    // Writes to stdout, byte for byte.
    void print(std::string_view bytes);
    void print_json(const json::value& document);

    // The functions below write to stderr, and make their text safe for a terminal. A note is a line that stays.
    void note(std::string_view text);
    void warn(std::span<const std::string> warnings);
    void warning(std::string_view text);
    void error(const Error& error);
    // Shows what is going on now. On a terminal it replaces the last status, with `detail` (elapsed time, bytes so far)
    // after it. In a pipe each new `text` is one line and `detail` is dropped.
    void status(std::string_view text, std::string_view detail = {});
    void clear_status();

private:
    void write_line(std::string_view text);

    JsonForm m_json_form;
    bool m_wants_colour;
    bool m_is_live;
    bool m_is_quiet = false;
    // An interrupt is reported from another thread.
    std::atomic<bool> m_status_shown = false;
    std::atomic<bool> m_has_printed = false;
    std::string m_last_status;
};

}  // namespace kernelpad
