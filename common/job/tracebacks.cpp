#include "common/job/tracebacks.hpp"

#include <algorithm>
#include <utility>

#include "common/text/text.hpp"

namespace kernelpad {
namespace {

constexpr std::size_t k_exception_lines_shown = 11;

// A traceback has `File "k.py", line 3, in run`, and faulthandler leaves out the last comma.
std::optional<StackFrame> parse_frame(std::string_view line) {
    constexpr std::string_view before_file = "  File \"";
    constexpr std::string_view before_number = "\", line ";
    const std::size_t file_end = line.starts_with(before_file) ? line.find(before_number) : std::string_view::npos;
    if (file_end == std::string_view::npos || file_end < before_file.size()) {
        return std::nullopt;
    }
    const std::string_view rest = line.substr(file_end + before_number.size());
    const std::size_t function = rest.find(" in ");
    return StackFrame{.file = std::string(line.substr(before_file.size(), file_end - before_file.size())),
                      .line = parse_number<std::size_t>(rest.substr(0, rest.find_first_of(", "))).value_or(0),
                      .function = std::string(function == std::string_view::npos ? "" : rest.substr(function + 4))};
}

Traceback::Link link_named_by(std::string_view line) {
    if (line.starts_with("The above exception was the direct cause")) {
        return Traceback::Link::cause;
    }
    return line.starts_with("During handling of the above exception") ? Traceback::Link::context
                                                                      : Traceback::Link::none;
}

class TracebackReader {
public:
    void read(std::string_view line) {
        // An exception group draws a margin.
        line.remove_prefix(line.starts_with("  | ") ? 4 : 0);
        std::optional<StackFrame> frame = parse_frame(line);
        // A script that cannot be parsed gets a frame with no heading.
        const bool is_syntax_error = frame && frame->function.empty() && m_part != Part::frames;
        if ((line.ends_with("Traceback (most recent call last):") && !line.starts_with("    ")) || is_syntax_error) {
            m_found.push_back({.text = line, .link = std::exchange(m_link, Traceback::Link::none)});
            m_part = Part::frames;
            if (frame) {
                m_found.back().frames.push_back(*std::move(frame));
            }
        } else if (const Traceback::Link link = link_named_by(line); link != Traceback::Link::none) {
            m_link = link;
            m_part = Part::none;
        } else if (m_part == Part::frames && frame) {
            m_found.back().frames.push_back(*std::move(frame));
        } else if (m_part == Part::frames && !trim(line).empty() && !line.starts_with(' ')) {
            m_found.back().exception = line;
            m_part = Part::message;
            m_lines_to_show = k_exception_lines_shown;
            add_to_message(line);
        } else if (m_part == Part::message) {
            add_to_message(line);
        }
    }

    [[nodiscard]] std::vector<Traceback> finish() {
        std::erase_if(m_found, [](const Traceback& one) { return one.frames.empty() || one.exception.empty(); });
        return std::move(m_found);
    }

private:
    enum class Part { none, frames, message };

    void add_to_message(std::string_view line) {
        // A worker pool puts its worker's traceback between triple quotes.
        if (line == R"(""")") {
            m_part = Part::none;
            return;
        }
        Traceback& last = m_found.back();
        last.exception = {last.exception.begin(), line.end()};
        m_lines_to_show = line.empty() ? 0 : m_lines_to_show;
        if (m_lines_to_show > 0) {
            --m_lines_to_show;
            last.text = {last.text.begin(), line.end()};
        }
    }

    std::vector<Traceback> m_found;
    Part m_part = Part::none;
    Traceback::Link m_link = Traceback::Link::none;
    std::size_t m_lines_to_show = 0;
};

}  // namespace

std::vector<Traceback> find_tracebacks(std::string_view output) {
    TracebackReader reader;
    for (const std::string_view line : split_lines(output)) {
        reader.read(line);
    }
    return reader.finish();
}

std::optional<std::size_t> find_uncaught(std::span<const Traceback> tracebacks, std::string_view command) {
    for (std::size_t index = tracebacks.size(); index-- > 0;) {
        const StackFrame& outermost = tracebacks[index].frames.front();
        const bool is_top_level = outermost.function == "<module>" || outermost.function.empty();
        if (is_top_level && contains(command, split(outermost.file, '/').back())) {
            return index;
        }
    }
    return std::nullopt;
}

std::vector<Stack> find_thread_stacks(std::string_view output) {
    std::vector<Stack> stacks;
    for (const std::string_view line : split_lines(output)) {
        if (line.ends_with("(most recent call first):")) {
            stacks.emplace_back();
        } else if (std::optional<StackFrame> frame = parse_frame(line); frame && !stacks.empty()) {
            stacks.back().push_back(*std::move(frame));
        }
    }
    std::erase_if(stacks, [](const Stack& stack) { return stack.empty(); });
    std::ranges::for_each(stacks, std::ranges::reverse);
    return stacks;
}

}  // namespace kernelpad
