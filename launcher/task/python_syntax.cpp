#include "launcher/task/python_syntax.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "common/base/process.hpp"
#include "common/text/text.hpp"
#include "common/text/utf8.hpp"

namespace kernelpad {
namespace {

// It prints a line for each faulty file: the name, the line's number, whether the fault is certain, and the message.
// `newer` matches what each version of Python has added to the grammar.
constexpr const char* k_parse_files = R"py(
import re, sys, warnings
warnings.simplefilter("ignore")
newer = {
    (3, 8): r":=|/\s*[,)]",
    (3, 10): r"^\s*(match|case|(async\s+)?with)\b|\bas\b",
    (3, 11): r"except\s*\*|[\[,:]\s*\*",
    (3, 12): r"(?i)\b(r?f|fr)['\"]|^\s*(type\s|(async\s+)?(def|class)\s+\w+\s*\[)",
    (3, 13): r"^\s*(type|(async\s+)?def|class)\s+\w+\s*\[",
    (3, 14): r"(?i)\b(r?t|tr)['\"]|^\s*except\b.*,",
    (3, 15): r"^\s*lazy\s|[\[({]\s*\*.*\bfor\b",
}
for name in sys.argv[1:]:
    text = open(name, encoding="utf-8").read()
    try:
        compile(text, name, "exec", dont_inherit=True)
    except SyntaxError as error:
        line = text.split("\n")[(error.lineno or 1) - 1 :][:1]
        patterns = [pattern for version, pattern in newer.items() if sys.version_info < version]
        may_be_new = any(re.search(pattern, "".join(line)) for pattern in patterns)
        may_be_new |= "f-string" in error.msg and sys.version_info < (3, 12)
        print(name, error.lineno or 1, not may_be_new, error.msg, sep="\t")
)py";

constexpr std::chrono::seconds k_parsing_time{30};

bool is_loaded(const Config& config, const std::string& name) {
    const std::string module = fs::path(name).stem();
    const auto imports_it = [&](std::string_view line) {
        const std::string words = replace_all(replace_all(trim(line), ",", " "), ".", " ") + " ";
        return (words.starts_with("import ") || words.starts_with("from ")) && contains(words, " " + module + " ");
    };
    return name == config.main || std::ranges::any_of(config.sources, [&](const SourceFile& file) {
               return file.name != name && std::ranges::any_of(split_lines(file.text), imports_it);
           });
}

}  // namespace

std::vector<std::string> check_python_syntax(const Task& task) {
    const Config& config = task.config;
    if (row_of(config.lang).is_compiled) {
        return {};
    }
    const TempDir folder;
    Command command{.argv = {"python3", "-I", "-S", "-X", "utf8", "-c", k_parse_files}, .folder = folder.path()};
    for (const SourceFile& file : config.sources) {
        if (file.name.ends_with(".py") && !file.name.starts_with("kernelpad_")) {
            write_file(folder.path() / file.name, file.text);
            command.argv.push_back(file.name);
        }
    }
    const std::string faults = run_tool(std::move(command), k_parsing_time).value_or(ToolOutput()).out;
    std::vector<std::string> warnings;
    for (const std::string_view line : split_lines(faults)) {
        const std::vector<std::string_view> fields = split(line, '\t');
        if (fields.size() < 4) {
            continue;
        }
        const std::string fault = printable_line(
            fmt::format("{}: {}, line {}: SyntaxError: {}", task.file.string(), fields[0], fields[1], fields[3]));
        if (fields[2] != "True") {
            warnings.push_back(fault + "; only a newer Python than this machine's may accept it");
        } else if (is_loaded(config, std::string(fields[0]))) {
            throw bad_input(fault, "mend that line; no submission can pass until then");
        } else {
            warnings.push_back(fault);
        }
    }
    return warnings;
}

}  // namespace kernelpad
