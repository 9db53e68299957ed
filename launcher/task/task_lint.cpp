#include "launcher/task/task_lint.hpp"

#include <algorithm>
#include <map>
#include <set>

#include <fmt/core.h>

#include "common/text/ascii.hpp"
#include "common/text/spelling.hpp"
#include "common/text/text.hpp"
#include "common/text/utf8.hpp"

namespace kernelpad {
namespace {

constexpr std::size_t k_max_lint_warnings = 100;

std::string_view without_sign(std::string_view number) {
    return number.substr(number.starts_with('-') || number.starts_with('+') ? 1 : 0);
}

bool is_integer_or_word(std::string_view text) {
    return is_digits(without_sign(text)) || (!text.empty() && std::ranges::all_of(text, is_ascii_letter));
}

// Unlike most of kernelbot's harnesses, the native harness can read flags, fractions and lists.
bool uses_native_harness(const Config& config) {
    const auto includes_it = [](const SourceFile& file) { return contains(file.text, "kernelpad/harness.hpp"); };
    return row_of(config.lang).is_compiled &&
           (std::ranges::any_of(config.sources, includes_it) || std::ranges::any_of(config.headers, includes_it));
}

std::set<std::string> keys_of(const YamlNode& entry) {
    std::set<std::string> keys;
    for (const YamlNode& member : entry.members()) {
        keys.insert(member.key);
    }
    // `work` describes the case, and is not one of its parameters.
    keys.erase("work");
    return keys;
}

class TaskLinter {
public:
    explicit TaskLinter(const Task& task) : m_root(task.document), m_config(task.config) {}

    std::vector<std::string> lint() {
        for (const std::string_view key : {"seed", "test_timeout", "benchmark_timeout", "ranked_timeout"}) {
            if (const YamlNode* node = m_root.find(key)) {
                check_implicit_type(*node);
            }
        }
        check_defines();
        check_cases();
        check_benchmarks();

        std::vector<std::string> warnings;
        warnings.reserve(m_warnings.size());
        for (const Warning& warning : m_warnings) {
            warnings.push_back(warning.repeats == 0
                                   ? warning.text
                                   : fmt::format("{} (and {} more like it)", warning.text, warning.repeats));
        }
        return warnings;
    }

private:
    struct Warning {
        // Warnings are merged if they have the same format string and the same key.
        std::pair<std::string, std::string> kind;
        std::string text;
        std::size_t repeats = 0;
    };

    template <typename... Values>
    void warn(const YamlNode& node, std::string_view pattern, const Values&... values) {
        const std::pair kind{std::string(pattern), node.key};
        if (const auto known = std::ranges::find(m_warnings, kind, &Warning::kind); known != m_warnings.end()) {
            known->repeats += 1;
        } else if (m_warnings.size() < k_max_lint_warnings) {
            m_warnings.push_back({kind, fmt::format("{}: {}", node.location,
                                                    printable_line(fmt::format(fmt::runtime(pattern), values...)))});
        }
    }

    // Warns where YAML 1.1 reads an unquoted value differently from most people.
    void check_implicit_type(const YamlNode& node) {
        for (const YamlNode& child : node.children) {
            check_implicit_type(child);
        }
        if (node.kind != YamlNode::Kind::scalar || !node.is_plain) {
            return;
        }
        const json::value value = node.to_json();
        const std::string word = to_lower(node.raw_text);
        const std::string_view digits = without_sign(word);
        if (value.is_bool() && word != "true" && word != "false") {
            warn(node, "YAML reads {} as {}; put it in quotes if you mean the word", node.raw_text, python_str(value));
        } else if (value.is_number() && contains(word, ":")) {
            warn(node, "YAML reads {} in base 60, as {}", node.raw_text, python_str(value));
        } else if (value.is_number() && digits.starts_with('0') && is_digits(digits, "_") &&
                   parse_number<std::uint64_t>(digits).value_or(8) > 7) {
            warn(node, "YAML reads {} as octal, which is {}; leave out the leading zero", node.raw_text,
                 python_str(value));
        } else if (value.is_string() && is_digits(word, ".e+-") && contains(word, "e") &&
                   parse_number<double>(digits)) {
            warn(node, "YAML reads {} as text; a number has a point and a signed exponent, as 1.0e-3 has",
                 node.raw_text);
        }
    }

    void check_defines() {
        const YamlNode* config = m_root.find("config");
        const YamlNode* defines = config != nullptr ? config->find("defines") : nullptr;
        if (defines == nullptr) {
            return;
        }
        for (const YamlNode& define : defines->members()) {
            if (const json::value value = define.to_json(); value.is_bool()) {
                warn(define, "the compiler gets -D{}={}, and to #if that is 0; write 1 or 0", define.key,
                     python_str(value));
            } else {
                check_implicit_type(define);
            }
        }
    }

    void check_parameter(const YamlNode& parameter, bool has_native_harness) {
        const json::value value = parameter.to_json();
        const std::string text = python_str(value);
        check_implicit_type(parameter);
        if (parameter.key == "true" || parameter.key == "false") {
            warn(parameter, "YAML reads a key such as on or no as {}; put it in quotes", parameter.key);
        }
        if (value.is_null()) {
            warn(parameter, "{} has no value and reaches the harness as None{}", parameter.key,
                 is_digits(parameter.key) ? "; a comma ends a value, so write 1,000 as 1000" : "");
        } else if (!has_native_harness && text == "False") {
            warn(parameter,
                 "{} reaches the harness as the text False, and any text but an empty one is true in "
                 "Python; write 0 and 1, unless the harness compares it with \"False\"",
                 parameter.key);
        } else if (!has_native_harness && !is_integer_or_word(text)) {
            warn(parameter,
                 "{} is '{}', and most of kernelbot's harnesses exit with 113 on all but an integer or a "
                 "word of letters",
                 parameter.key, printable_line(text, 40));
        }
    }

    void check_keys(const YamlNode& entry, const std::set<std::string>& usual) {
        std::vector<std::string_view> lacking(usual.begin(), usual.end());
        const std::set<std::string> own = keys_of(entry);
        std::erase_if(lacking, [&](std::string_view key) { return own.contains(std::string(key)); });
        for (const YamlNode& parameter : entry.members()) {
            if (usual.contains(parameter.key) || !own.contains(parameter.key)) {
                continue;
            }
            if (const std::optional<std::string_view> meant = closest_word(parameter.key, lacking)) {
                warn(parameter, "this case has '{}' where others have '{}'", parameter.key, *meant);
                std::erase(lacking, *meant);
            } else {
                warn(parameter, "this case has '{}', which others lack", parameter.key);
            }
        }
        for (const std::string_view key : lacking) {
            warn({.location = entry.location, .key = std::string(key)}, "this case lacks '{}', which others have", key);
        }
    }

    void check_cases() {
        std::vector<const YamlNode*> entries;
        std::map<std::set<std::string>, std::size_t> votes;
        std::set<std::string> usual;
        for (const std::string_view key : {"tests", "benchmarks"}) {
            if (const YamlNode* list = m_root.find(key)) {
                for (const YamlNode& entry : list->items()) {
                    entries.push_back(&entry);
                    std::set<std::string> keys = keys_of(entry);
                    if (const std::size_t count = ++votes[keys]; count > votes[usual]) {
                        usual = std::move(keys);
                    }
                }
            }
        }
        const bool has_native_harness = uses_native_harness(m_config);
        for (const YamlNode* entry : entries) {
            for (const YamlNode& parameter : entry->members()) {
                check_parameter(parameter, has_native_harness);
            }
            check_keys(*entry, usual);
        }
    }

    void check_benchmarks() {
        const std::vector<Case>& cases = m_config.benchmarks;
        if (cases.size() < 2) {
            return;
        }
        const YamlNode& list = m_root.at("benchmarks");
        if (m_root.find("ranking_by") == nullptr) {
            warn(list, "without ranking_by only the last of the {} benchmarks is timed; set it to geom, mean or last",
                 cases.size());
        }
        // Benchmarks are compared by their parameters, in whatever order those are written.
        std::map<std::map<std::string, std::string>, std::size_t> firsts;
        for (std::size_t index = 0; index < cases.size(); ++index) {
            std::map<std::string, std::string> parameters;
            for (const auto& [key, value] : cases[index]) {
                parameters.emplace(key, write_json(value));
            }
            if (const auto [first, is_new] = firsts.emplace(std::move(parameters), index); !is_new) {
                warn(list.items()[index], "this benchmark repeats the one at {}", list.items()[first->second].location);
            }
        }
    }

    const YamlNode& m_root;
    const Config& m_config;
    std::vector<Warning> m_warnings;
};

}  // namespace

std::vector<std::string> lint_task(const Task& task) {
    return TaskLinter(task).lint();
}

}  // namespace kernelpad
