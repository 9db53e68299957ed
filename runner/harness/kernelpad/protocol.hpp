#pragma once

#include <array>
#include <cerrno>
#include <charconv>
#include <cstdlib>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

#include <fcntl.h>
#include <unistd.h>

// kernelbot's harness protocol: exit codes, variables and result lines.
namespace kernelpad::harness {

enum class Exit {
    passed = 0,
    task_failed = 1,
    bad_usage = 2,
    device_failed = 110,
    no_result_pipe = 111,
    wrong_results = 112,
    bad_case = 113,
};

// This exception ends the harness, because no later case could be trusted.
class Fatal : public std::runtime_error {
public:
    Fatal(Exit exit, const std::string& message) : std::runtime_error(message), m_exit(exit) {}
    [[nodiscard]] Exit exit() const noexcept { return m_exit; }

private:
    Exit m_exit;
};

// to_text and from_text ignore the locale, which a submission may have changed.
template <typename Number>
[[nodiscard]] std::string to_text(Number value) {
    std::array<char, 64> digits{};
    return {digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr};
}

template <typename Number>
[[nodiscard]] std::optional<Number> from_text(std::string_view text) {
    Number value{};
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    return error == std::errc{} && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

// Reads a variable and removes it, so that programs the submission starts do not inherit it.
[[nodiscard]] inline std::optional<std::string> take_variable(const char* name) {
    const char* value = std::getenv(name);
    if (value == nullptr || *value == '\0') {
        return std::nullopt;
    }
    std::string copy = value;
    ::unsetenv(name);
    return copy;
}

[[nodiscard]] inline bool write_fully(int descriptor, std::string_view bytes) {
    while (!bytes.empty()) {
        const ssize_t written = ::write(descriptor, bytes.data(), bytes.size());
        if (written >= 0) {
            bytes.remove_prefix(static_cast<std::size_t>(written));
        } else if (errno != EINTR) {
            return false;
        }
    }
    return true;
}

// A value cannot continue on a second line, where its rest would be read as keys. Reports turn `\n` back into a break.
[[nodiscard]] inline std::string on_one_line(std::string_view text) {
    // Python's splitlines(), which kernelbot reads the lines with, cuts at each of these.
    constexpr std::array<std::string_view, 11> breaks{"\r\n", "\n",   "\r",       "\v",           "\f",          "\x1c",
                                                      "\x1d", "\x1e", "\xc2\x85", "\xe2\x80\xa8", "\xe2\x80\xa9"};
    std::string line(text);
    for (const std::string_view mark : breaks) {
        for (std::size_t at = line.find(mark); at != std::string::npos; at = line.find(mark, at)) {
            line.replace(at, mark.size(), "\\n");
        }
    }
    return line;
}

// Lines are written without a buffer, so that a crash or a time-out keeps every line before it.
class ResultPipe {
public:
    ResultPipe() : m_descriptor(from_text<int>(take_variable("POPCORN_FD").value_or("")).value_or(-1)) {
        if (::fcntl(m_descriptor, F_SETFD, FD_CLOEXEC) != 0) {
            throw Fatal(Exit::no_result_pipe, "POPCORN_FD names no open descriptor; POPCORN_FD=1 prints the results");
        }
    }

    void write(const std::string& key, std::string_view value) const {
        if (!write_fully(m_descriptor, key + ": " + on_one_line(value) + "\n")) {
            throw Fatal(Exit::no_result_pipe, "cannot write to the result pipe");
        }
    }

private:
    int m_descriptor;
};

}  // namespace kernelpad::harness
