#include "runner/toolchain/job_files.hpp"

#include <algorithm>
#include <vector>

#include <fmt/format.h>

#include "common/base/files.hpp"
#include "common/job/excerpts.hpp"
#include "common/text/text.hpp"
#include "common/text/utf8.hpp"

namespace kernelpad {
namespace {

constexpr std::size_t k_frame_part_width = 80;
constexpr std::string_view k_around_paths = " \t\n'\"`():,";

// A library may have a utils.py of its own, so the folder counts too. A box's working folder links to the task's files.
bool is_path_of(std::string_view path, const std::string& name) {
    if (!path.ends_with(name)) {
        return false;
    }
    const std::string_view folder = path.substr(0, path.size() - name.size());
    const std::string_view plain = folder.ends_with("./") ? folder.substr(0, folder.size() - 2) : folder;
    return plain.empty() || plain.ends_with("/task/") || plain.ends_with("/work/");
}

// Removes the next word that could be a path from the text, or else the next character.
std::string_view take_path(std::string_view& text) {
    const std::string_view word = text.substr(0, std::max<std::size_t>(text.find_first_of(k_around_paths), 1));
    text.remove_prefix(word.size());
    return word;
}

}  // namespace

JobFiles::JobFiles(const Config& config) : m_config(config) {
    std::vector<const SourceFile*> files;
    for (const auto* some : {&config.sources, &config.headers}) {
        std::ranges::transform(*some, std::back_inserter(files), [](const SourceFile& file) { return &file; });
    }
    // kernelbot does not say which file is the submission. A task may also have the submission under several names.
    const auto submission = std::ranges::find_if(files, [&](const SourceFile* file) {
        return config.submission.empty() ? fs::path(file->name).stem() == "submission"
                                         : file->name == config.submission;
    });
    m_submission = submission == files.end() ? nullptr : *submission;
    for (const SourceFile* file : files) {
        m_names.insert(file->name);
        if (m_submission != nullptr && file->text == m_submission->text) {
            m_submission_names.insert(file->name);
        }
    }
}

bool JobFiles::is_submission(std::string_view path) const {
    return std::ranges::any_of(m_submission_names, [&](const std::string& name) { return is_path_of(path, name); });
}

bool JobFiles::is_of_job(std::string_view path) const {
    return std::ranges::any_of(m_names, [&](const std::string& name) { return is_path_of(path, name); });
}

bool JobFiles::reaches_submission(const Stack& stack) const {
    return std::ranges::any_of(stack, [this](const StackFrame& frame) { return is_submission(frame.file); });
}

std::string JobFiles::shown_name(std::string_view path) const {
    const bool is_renamed = is_submission(path) && !m_config.submission_name.empty();
    return printable_line(is_renamed ? m_config.submission_name : split(path, '/').back(), k_frame_part_width);
}

std::string JobFiles::describe(const StackFrame& frame) const {
    const bool has_function = !frame.function.empty() && frame.function != "<module>";
    return fmt::format("{}{}{}", shown_name(frame.file), frame.line == 0 ? "" : fmt::format(":{}", frame.line),
                       has_function ? " in " + printable_line(frame.function, k_frame_part_width) : "");
}

std::string JobFiles::place_of(const Stack& stack) const {
    const bool is_inside = reaches_submission(stack);
    const auto innermost = std::find_if(stack.rbegin(), stack.rend(), [&](const StackFrame& frame) {
        return is_inside ? is_submission(frame.file) : is_of_job(frame.file);
    });
    return innermost == stack.rend() ? "" : describe(*innermost) + (is_inside ? "" : ", outside the submission");
}

std::string JobFiles::find_place(std::string_view output) const {
    while (!output.empty()) {
        const std::string_view word = take_path(output);
        // nvcc puts the line's number in parentheses.
        if (is_submission(word) && (output.starts_with(':') || output.starts_with('('))) {
            const std::string_view number = output.substr(1, output.find_first_not_of("0123456789", 1) - 1);
            if (const auto line = parse_number<std::size_t>(number)) {
                return describe({.file = std::string(word), .line = *line});
            }
        }
    }
    return {};
}

std::string JobFiles::find_code(std::string_view code) const {
    const std::vector<std::string_view> lines =
        split_lines(m_submission != nullptr ? m_submission->text : std::string_view());
    const auto holds_it = [&](std::string_view line) { return contains(line, code); };
    if (code.empty() || std::ranges::count_if(lines, holds_it) != 1) {
        return {};
    }
    const auto index = static_cast<std::size_t>(std::ranges::find_if(lines, holds_it) - lines.begin());
    return describe({.file = m_submission->name, .line = index + 1});
}

std::string JobFiles::quote(std::string_view text) const {
    std::string quoted;
    // A character has up to four bytes, and a path may become far shorter.
    for (text = start_of(trim(text), 8 * k_quote_width); !text.empty();) {
        const std::string_view word = take_path(text);
        quoted += is_submission(word) ? shown_name(word) : std::string(word);
    }
    return printable_line(quoted, k_quote_width);
}

std::string at_place(std::string_view place) {
    return place.empty() ? "" : fmt::format(", at {}", place);
}

}  // namespace kernelpad
