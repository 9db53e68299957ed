#include "launcher/settings/yaml_syntax.hpp"

#include <algorithm>
#include <optional>
#include <sstream>

#include <fmt/core.h>
#include <yaml-cpp/depthguard.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include "common/base/error.hpp"
#include "common/text/spelling.hpp"

namespace kernelpad {
namespace {

// Records where the parser first and last met content, and stops it at the limit on values.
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
            throw bad_input(fmt::format("{}: the file exceeds the limit of {} values", yaml_location(m_file, mark),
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

// YAML::Load silently drops everything after the first document, and everything after a quote that is never closed.
void refuse_dropped_text(const std::string& text, const std::string& file) {
    // The parser notices an open quote only if no white space ends the text.
    std::istringstream stream(text.substr(0, text.find_last_not_of(" \t\n") + 1));
    YAML::Parser parser(stream);
    ContentMarks marks(file);
    try {
        parser.HandleNextDocument(marks);
        marks.first.reset();
        // The loop is bounded, since after a stray comma the parser reports empty documents without end.
        for (int empty = 0; empty < 100 && !marks.first && parser.HandleNextDocument(marks);) {
            ++empty;
        }
    } catch (const YAML::ParserException& fault) {
        if (fault.msg != YAML::ErrorMsg::EOF_IN_SCALAR) {
            throw;
        }
        throw bad_input(fmt::format("{}: not valid YAML: a quote is never closed", yaml_location(file, marks.last)));
    }
    if (marks.first) {
        throw bad_input(fmt::format("{}: a second YAML document begins here", yaml_location(file, *marks.first)),
                        "remove the --- above it, or indent the lines above like this one");
    }
}

}  // namespace

YAML::Node parse_yaml(const std::string& text, const std::string& file) {
    try {
        refuse_dropped_text(text, file);
        return YAML::Load(text);
    } catch (const YAML::DeepRecursion& fault) {
        throw bad_input(fmt::format("{}: nested deeper than the limit of {} levels", yaml_location(file, fault.mark),
                                    k_max_yaml_depth));
    } catch (const YAML::Exception& fault) {
        throw bad_input(fmt::format("{}: not valid YAML: {} at column {}{}", yaml_location(file, fault.mark), fault.msg,
                                    fault.mark.column + 1, quote_word_at(text, fault.mark.pos)),
                        "check this line and the one above: YAML takes plain spaces, not tabs or no-break spaces, and "
                        "a value needs single quotes if it begins with a sign such as @ or holds ': '");
    }
}

std::string yaml_location(const std::string& file, const YAML::Mark& mark) {
    return fmt::format("{}:{}", file, std::max(mark.line, 0) + 1);
}

}  // namespace kernelpad
