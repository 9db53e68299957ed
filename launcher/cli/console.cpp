#include "launcher/cli/console.hpp"

#include <cstdio>

#include <sys/ioctl.h>
#include <unistd.h>

#include "common/base/environment.hpp"
#include "common/base/files.hpp"
#include "common/text/utf8.hpp"

namespace kernelpad {
namespace {

constexpr std::string_view k_erase_line = "\r\x1b[K";

bool is_capable_terminal(int descriptor) {
    return isatty(descriptor) == 1 && get_env("TERM") != "dumb";
}

std::size_t terminal_width() {
    winsize size{};
    return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 1 ? size.ws_col : 80;
}

// A failure is ignored: progress that nobody reads must not end a job.
void write_progress(std::string_view text) {
    std::fwrite(text.data(), 1, text.size(), stderr);
}

}  // namespace

Console::Console(JsonForm json_form)
    : m_json_form(json_form),
      m_wants_colour(is_capable_terminal(STDOUT_FILENO) && !get_env("NO_COLOR")),
      m_is_live(is_capable_terminal(STDERR_FILENO)) {}

void Console::print(std::string_view bytes) {
    clear_status();
    m_has_printed = true;
    write_all(STDOUT_FILENO, bytes, "to stdout");
}

void Console::print_json(const json::value& document) {
    print(write_json(document, wants_brief() ? JsonStyle::compact : JsonStyle::pretty) + '\n');
}

void Console::note(std::string_view text) {
    if (!m_is_quiet) {
        write_line(text);
    }
}

void Console::write_line(std::string_view text) {
    clear_status();
    write_progress(printable(text) + '\n');
}

void Console::warn(std::span<const std::string> warnings) {
    for (const std::string& text : warnings) {
        warning(text);
    }
}

void Console::warning(std::string_view text) {
    write_line(std::string("warning: ").append(text));
}

void Console::error(const Error& error) {
    write_line(std::string("error: ") + error.what());
    if (!error.hint().empty()) {
        write_line("hint: " + error.hint());
    }
}

void Console::status(std::string_view text, std::string_view detail) {
    if (m_is_quiet) {
        return;
    }
    if (m_is_live) {
        // A line that wraps could not be erased again.
        const std::string line = std::string(text).append(detail.empty() ? "" : "  ").append(detail);
        write_progress(std::string(k_erase_line) + printable_line(line, terminal_width() - 1));
        m_status_shown = true;
    } else if (text != m_last_status) {
        m_last_status = text;
        write_progress(printable_line(text) + '\n');
    }
}

void Console::clear_status() {
    if (m_status_shown.exchange(false)) {
        write_progress(k_erase_line);
    }
}

}  // namespace kernelpad
