#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// These read the stacks that Python prints. A program can print anything, so no verdict depends on them.
namespace kernelpad {

struct StackFrame {
    std::string file;
    // It is 0 if it is unknown.
    std::size_t line = 0;
    // It is empty for the place of a syntax error.
    std::string function;
};

// The innermost frame is the last.
using Stack = std::vector<StackFrame>;

// The views point into the output.
struct Traceback {
    // How the exception follows from that of the traceback before: by `raise ... from`, or while that one was handled.
    enum class Link { none, cause, context };

    Stack frames;
    // This starts like "NameError: name 'x' is not defined". Nothing marks the end of a message, so it also has
    // whatever was printed between that and the next traceback.
    std::string_view exception;
    // The frames, and the first lines of the exception.
    std::string_view text;
    Link link = Link::none;
};

[[nodiscard]] std::vector<Traceback> find_tracebacks(std::string_view output);

// Finds the traceback of the exception that ended the script that `command` runs. That one begins at the script's top
// level, whereas the traceback of an exception that was caught and logged begins where it was caught.
[[nodiscard]] std::optional<std::size_t> find_uncaught(std::span<const Traceback> tracebacks, std::string_view command);

// Reads what faulthandler prints, which is a stack for each thread.
[[nodiscard]] std::vector<Stack> find_thread_stacks(std::string_view output);

}  // namespace kernelpad
