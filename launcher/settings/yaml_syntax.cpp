#include "launcher/settings/yaml_syntax.hpp"

#include <algorithm>
#include <optional>
#include <sstream>

#include <fmt/core.h>
#include <yaml-cpp/depthguard.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include "common/base/error.hpp"
#include "common/base/limits.hpp"
#include "common/text/text.hpp"

namespace kernelpad {
namespace {

// Remembers where the parser last met content, and stops it at the limit on values.
class ContentMarks final : public YAML::EventHandler {
public:
    explicit ContentMarks(std::string file) : m_file(std::move(file)) {}

    std::optional<YAML::Mark> first;
    YAML::Mark last;

private:
    using Mark = const YAML::Mark&;
    using Text = const std::string&;

    void count(Mark mark) {
        if (++m_values > k_max_yaml_values) {
            throw bad_input(fmt::format("{}: the file exceeds the limit of {} values", yaml_place(m_file, mark),
                                        k_max_yaml_values));
        }
    }

    void note(Mark mark) {
        count(mark);
        first = first.value_or(mark);
        last = mark;
    }

    void OnScalar(Mark mark, Text, YAML::anchor_t, Text) override { note(mark); }
    void OnAlias(Mark mark, YAML::anchor_t) override { note(mark); }
    void OnSequenceStart(Mark mark, Text, YAML::anchor_t, YAML::EmitterStyle::value) override { note(mark); }
    void OnMapStart(Mark mark, Text, YAML::anchor_t, YAML::EmitterStyle::value) override { note(mark); }
    void OnNull(Mark mark, YAML::anchor_t) override { count(mark); }
    void OnSequenceEnd() override {}
    void OnMapEnd() override {}
    void OnDocumentStart(Mark) override {}
    void OnDocumentEnd() override {}

    std::string m_file;
    std::size_t m_values = 0;
};

// Where a bracket might begin a key, yaml-cpp holds every token up to the closing one before it reports any value.
// So a large text is first tried in beginnings of growing length.
void refuse_excess_early(const std::string& text, const std::string& file) {
    for (std::size_t length = 512 * k_kib; length < text.size(); length *= 2) {
        std::istringstream stream(text.substr(0, length));
        ContentMarks marks(file);
        try {
            YAML::Parser(stream).HandleNextDocument(marks);
        } catch (const YAML::DeepRecursion&) {
            throw;
        } catch (const YAML::Exception&) {  // NOLINT(bugprone-empty-catch): the cut may have caused it
        }
    }
}

// YAML::Load drops two things without a word: all after the first document, and all after a quote that is never closed.
void refuse_dropped_text(const std::string& text, const std::string& file) {
    // It notices the quote only if no white space ends the text.
    std::istringstream stream(text.substr(0, text.find_last_not_of(" \t\n") + 1));
    YAML::Parser parser(stream);
    ContentMarks marks(file);
    try {
        parser.HandleNextDocument(marks);
        marks.first.reset();
        // Bounded, since a stray comma gives empty documents without end.
        for (int empty = 0; empty < 100 && !marks.first && parser.HandleNextDocument(marks);) {
            ++empty;
        }
    } catch (const YAML::ParserException& fault) {
        if (fault.msg != YAML::ErrorMsg::EOF_IN_SCALAR) {
            throw;
        }
        throw bad_input(fmt::format("{}: not valid YAML: a quote is never closed", yaml_place(file, marks.last)));
    }
    if (marks.first) {
        throw bad_input(fmt::format("{}: a second YAML document begins here", yaml_place(file, *marks.first)),
                        "remove the --- above it, or indent the lines above like this one");
    }
}

std::string_view slip_in(std::string_view line) {
    if (contains(line.substr(0, line.find_first_not_of(" \t-")), "\t")) {
        return "is indented with a tab; YAML takes only spaces";
    }
    if (contains(line, "\u00a0")) {
        return "holds a no-break space; type a plain one";
    }
    if (line.starts_with("```")) {
        return "is a Markdown fence; remove it";
    }
    if (contains(line, ": @")) {
        return "has a value that begins with @; put it in quotes";
    }
    if (contains(line, "\"") && contains(line, "\\")) {
        return "has a backslash, which is an escape in double quotes; write a path with /";
    }
    return {};
}

// The parser may stop a line after the slip.
std::string yaml_fault_hint(std::string_view text, const YAML::Mark& mark) {
    const std::vector<std::string_view> lines = split(text, '\n');
    for (const int index : {mark.line, mark.line - 1}) {
        if (index >= 0 && index < std::ssize(lines) && !slip_in(lines[index]).empty()) {
            return fmt::format("line {} {}", index + 1, slip_in(lines[index]));
        }
    }
    return "check the indentation, brackets and quotes here and just above; a value that holds ': ' needs quotes";
}

}  // namespace

YAML::Node parse_yaml(const std::string& text, const std::string& file) {
    try {
        refuse_excess_early(text, file);
        refuse_dropped_text(text, file);
        return YAML::Load(text);
    } catch (const YAML::DeepRecursion& fault) {
        throw bad_input(fmt::format("{}: nested deeper than the limit of {} levels", yaml_place(file, fault.mark),
                                    k_max_yaml_depth));
    } catch (const YAML::Exception& fault) {
        throw bad_input(fmt::format("{}: not valid YAML: {}", yaml_place(file, fault.mark), fault.msg),
                        yaml_fault_hint(text, fault.mark));
    }
}

std::string yaml_place(const std::string& file, const YAML::Mark& mark) {
    return fmt::format("{}:{}", file, std::max(mark.line, 0) + 1);
}

}  // namespace kernelpad
