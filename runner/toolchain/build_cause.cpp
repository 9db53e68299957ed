#include "runner/toolchain/build_cause.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "common/text/text.hpp"

namespace kernelpad {
namespace {

// What precedes these on their line is only an offset in an object.
constexpr std::array k_linker_errors{"undefined reference to ", "multiple definition of "};
constexpr std::array k_compiler_errors{": error:", ": error #", ": fatal error:", ": catastrophic error:"};
// These lines lead from an error in a header back to the code that caused it.
constexpr std::array k_origins_of_errors{"required from", "instantiation of", "expansion of macro", "at line "};

bool is_compiler_error(std::string_view line) {
    const bool is_from_ptxas = line.starts_with("ptxas") && (contains(line, " error ") || contains(line, " fatal "));
    return is_from_ptxas || contains_any(line, k_compiler_errors) || contains_any(line, k_linker_errors);
}

// The error lies in another file: a header, or a source that the submission holds as a string.
std::string find_origin_of_error(const JobFiles& files, std::span<const std::string_view> lines, std::size_t error) {
    for (const std::string_view line : lines) {
        if (std::string place = contains_any(line, k_origins_of_errors) ? files.find_place(line) : ""; !place.empty()) {
            return place;
        }
    }
    // A compiler repeats the line of code, and g++ and clang put its number and a bar before it.
    const std::string_view code = error + 1 < lines.size() ? lines[error + 1] : "";
    const std::size_t margin = code.find_first_not_of(" 0123456789");
    return files.find_code(
        trim(margin != std::string_view::npos && code[margin] == '|' ? code.substr(margin + 1) : code));
}

// Some messages only announce what follows, and Triton's show the code first, with a caret under it.
std::string headline_of(std::string_view exception) {
    std::vector<std::string_view> lines = split_lines(exception);
    std::erase_if(lines, [](std::string_view line) { return trim(line).empty(); });
    if (lines.size() == 1 || !trim(lines.front()).ends_with(':')) {
        return std::string(lines.front());
    }
    const auto caret =
        std::find_if(lines.begin(), lines.end() - 1, [](std::string_view line) { return trim(line) == "^"; });
    return fmt::format("{} {}", trim(lines.front()), trim(caret == lines.end() - 1 ? lines[1] : *(caret + 1)));
}

std::string describe_traceback(const JobFiles& files, const Traceback& traceback, std::string_view other_output) {
    const std::string_view first = first_line(traceback.exception);
    if (contains(first, "Error building extension")) {
        for (const std::string_view output : {traceback.exception, other_output}) {
            if (const std::string error = describe_compiler_error(files, output); !error.empty()) {
                // The rest of the first line is ninja's command.
                return fmt::format("{}: {}{}", files.quote(first.substr(0, first.find(": ["))), error,
                                   contains(error, ", at ") ? "" : at_place(files.place_of(traceback.frames)));
            }
        }
    }
    return files.quote(headline_of(traceback.exception)) + at_place(files.place_of(traceback.frames));
}

}  // namespace

bool contains_any(std::string_view line, std::span<const char* const> parts) {
    return std::ranges::any_of(parts, [&](const char* part) { return contains(line, part); });
}

std::string describe_compiler_error(const JobFiles& files, std::string_view output) {
    const std::vector<std::string_view> lines = split_lines(output);
    const auto found = std::ranges::find_if(lines, is_compiler_error);
    if (found == lines.end()) {
        return {};
    }
    std::string_view error = *found;
    for (const char* words : k_linker_errors) {
        if (const std::size_t start = error.find(words); start != std::string_view::npos) {
            return files.quote(error.substr(start)) + at_place(files.find_place(error));
        }
    }
    if (!files.find_place(error).empty()) {
        return files.quote(error);
    }
    // The folder is the runner's, and tells the author nothing.
    error.remove_prefix(error.starts_with('/') ? error.rfind('/', error.find_first_of(":(")) + 1 : 0);
    return files.quote(error) + at_place(find_origin_of_error(files, lines, found - lines.begin()));
}

std::string describe_exception(const JobFiles& files, std::span<const Traceback> tracebacks,
                               std::string_view other_output) {
    const auto is_in_submission = [&](std::size_t index) { return files.reaches_submission(tracebacks[index].frames); };
    const auto has_cause = [&](std::size_t index) {
        return index > 0 && tracebacks[index].link == Traceback::Link::cause;
    };
    const auto is_raised_again = [&](std::size_t index) {
        return first_line(tracebacks[index].exception) == first_line(tracebacks[index - 1].exception);
    };

    // A harness may wrap the exception in one of its own, or fail while it handles it.
    std::size_t index = tracebacks.size() - 1;
    std::size_t earlier = index;
    while (!is_in_submission(earlier) && earlier > 0 && tracebacks[earlier].link != Traceback::Link::none) {
        --earlier;
    }
    index = is_in_submission(earlier) ? earlier : index;
    // A pool raises its worker's exception again, far from where it arose.
    while (has_cause(index) && (!is_in_submission(index) || (is_in_submission(index - 1) && is_raised_again(index)))) {
        --index;
    }
    const std::string text = describe_traceback(files, tracebacks[index], other_output);
    return has_cause(index) && is_in_submission(index - 1)
               ? fmt::format("{}, caused by {}", text, describe_traceback(files, tracebacks[index - 1], other_output))
               : text;
}

Build with_cause(Build build, const Config& config) {
    // A build that was stopped has that for its cause, whatever it had printed.
    if (build.verdict != Verdict::compile_error || !build.compilation || !contains(build.reason, "exited with code")) {
        return build;
    }
    const JobFiles files(config);
    const CompileResult& output = *build.compilation;
    if (row_of(config.lang).is_compiled) {
        if (const std::string error = describe_compiler_error(files, output.err + output.out); !error.empty()) {
            const std::size_t action = std::min(build.reason.find(" while "), build.reason.size());
            build.reason = fmt::format("{}, {}", error, files.quote(std::string_view(build.reason).substr(action)));
        }
        return build;
    }
    const std::vector<Traceback> tracebacks = find_tracebacks(output.err);
    if (const std::optional<std::size_t> last = find_uncaught(tracebacks, output.command);
        last && output.exit_code == 1) {
        build.reason = describe_exception(files, std::span(tracebacks).first(*last + 1), output.out);
    } else if (const std::string_view last_line = split(trim(output.err), '\n').back();
               last_line.starts_with("SyntaxError")) {
        // Python gives no frame for a file in the wrong encoding.
        build.reason = files.quote(last_line);
    }
    return build;
}

}  // namespace kernelpad
