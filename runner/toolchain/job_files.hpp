#pragma once

#include <cstddef>
#include <set>
#include <string>
#include <string_view>

#include "common/job/config.hpp"
#include "common/job/tracebacks.hpp"

namespace kernelpad {

// A reason quotes at most this many characters of a message.
inline constexpr std::size_t k_quote_width = 240;

// Recognises a job's files in the paths that compilers and stacks give, and words a place in them for the author.
class JobFiles {
public:
    // `config` must outlive it.
    explicit JobFiles(const Config& config);

    // The names of the files that hold the submission.
    [[nodiscard]] const std::set<std::string>& submission_names() const { return m_submission_names; }
    [[nodiscard]] bool is_submission(std::string_view path) const;
    [[nodiscard]] bool is_of_job(std::string_view path) const;
    [[nodiscard]] bool reaches_submission(const Stack& stack) const;

    // Gives "kernel.py:7 in custom_kernel", under the name that the author gave the file.
    [[nodiscard]] std::string describe(const StackFrame& frame) const;
    // Describes the innermost frame in the submission, or else in the task. Gives "" if there is neither.
    [[nodiscard]] std::string place_of(const Stack& stack) const;
    // Gives "kernel.cu:7" for the first place in the submission that a tool's output names, or "".
    [[nodiscard]] std::string find_place(std::string_view output) const;
    // Gives "kernel.py:7" if just one line of the submission holds that code, or "".
    [[nodiscard]] std::string find_code(std::string_view code) const;

    // Gives the text as one short line, with the author's name for the submission in place of its path.
    [[nodiscard]] std::string quote(std::string_view text) const;

private:
    [[nodiscard]] std::string shown_name(std::string_view path) const;

    const Config& m_config;
    const SourceFile* m_submission = nullptr;
    std::set<std::string> m_names;
    std::set<std::string> m_submission_names;
};

// Gives ", at " and the place, or "" if there is none.
[[nodiscard]] std::string at_place(std::string_view place);

}  // namespace kernelpad
