#include "launcher/task/kernelbench.hpp"

#include <algorithm>
#include <map>

#include <fmt/format.h>

#include "common/base/embedded.hpp"
#include "common/base/limits.hpp"
#include "common/base/text_file.hpp"
#include "common/text/ascii.hpp"
#include "common/text/spelling.hpp"
#include "common/text/text.hpp"

namespace kernelpad {

std::span<const EmbeddedFile> kernelbench_files();

namespace {

// KernelBench's scripts check this many random inputs.
constexpr std::int64_t k_kernelbench_trials = 5;
constexpr std::array k_names_of_problem{"Model", "get_inputs", "get_init_inputs"};

bool is_python_name(std::string_view word) {
    return is_alphanumeric(word, "_") && !is_ascii_digit(word.front());
}

// Returns the names in the target of an assignment, such as `a`, `a: int` or `(a, b)`, or none if it is no target.
std::vector<std::string> names_in_target(std::string_view target) {
    std::string bare(target.substr(0, target.find(':')));
    std::erase_if(bare, [](char letter) { return letter == '(' || letter == ')'; });
    std::vector<std::string> names;
    for (const std::string_view part : split(bare, ',')) {
        if (is_python_name(trim(part))) {
            names.emplace_back(trim(part));
        } else if (!trim(part).empty()) {
            return {};
        }
    }
    return names;
}

// This is no parser. It keeps out the mistakes that people make, such as 4k, 16x16 or a missing bracket.
bool is_size_value(std::string_view text) {
    if (std::ranges::count(text, '(') != std::ranges::count(text, ')') ||
        std::ranges::count(text, '[') != std::ranges::count(text, ']')) {
        return false;
    }
    // An exponent stays in its number.
    std::string words = replace_all(replace_all(text, "e-", "e"), "e+", "e");
    std::ranges::replace_if(words, [](char letter) { return contains("()[],+-*/<", {&letter, 1}); }, ' ');
    const auto is_value = [](std::string_view word) {
        const std::string number = replace_all(word, "_", "");
        // Python refuses an integer with a leading zero.
        if (is_digits(word) && word.size() > 1 && word.front() == '0') {
            return false;
        }
        return word.empty() || word == "True" || word == "False" || word == "None" ||
               ((is_ascii_digit(word.front()) || word.front() == '.') && parse_number<double>(number));
    };
    return !trim(words).empty() && std::ranges::all_of(split(words, ' '), is_value);
}

void require_problem(const fs::path& file, std::string_view text) {
    std::vector<std::string_view> missing;
    std::ranges::copy_if(k_names_of_problem, std::back_inserter(missing),
                         [&](std::string_view name) { return !defines_name(text, name); });
    if (missing.size() == k_names_of_problem.size() || (!missing.empty() && defines_name(text, "ModelNew"))) {
        throw not_a_task(file);
    }
    if (!missing.empty()) {
        throw bad_input(fmt::format("{} is no task: a KernelBench problem would also define {}", file.string(),
                                    fmt::join(missing, " and ")),
                        not_a_task(file).hint());
    }
}

json::object read_sizes(const fs::path& file, std::string_view text, std::span<const std::string> sizes) {
    const std::set<std::string> assigned = assigned_names(text);
    const std::vector<std::string_view> names(assigned.begin(), assigned.end());
    // The order in which the sizes were given makes no difference to the task.
    std::map<std::string, std::string> values;
    for (const std::string& given : sizes) {
        const Define size = parse_size(given);
        if (!assigned.contains(size.name)) {
            const std::string all = names.empty() ? "it has none" : fmt::format("it has {}", fmt::join(names, ", "));
            throw bad_input(fmt::format("{} has no size '{}'", file.string(), size.name),
                            did_you_mean(size.name, names, all));
        }
        values[size.name] = *size.value;
    }
    json::object sorted;
    for (const auto& [name, value] : values) {
        sorted[name] = value;
    }
    return sorted;
}

}  // namespace

std::set<std::string> assigned_names(std::string_view source) {
    std::set<std::string> names;
    for (const std::string_view line : split_lines(source)) {
        if (line.starts_with(' ') || line.starts_with('\t')) {
            continue;
        }
        for (const std::string_view statement : split(line.substr(0, line.find('#')), ';')) {
            const std::vector<std::string_view> parts = split(statement, '=');
            for (std::size_t index = 0; index + 1 < parts.size() && !parts[index + 1].empty(); ++index) {
                const std::vector<std::string> found = names_in_target(parts[index]);
                if (found.empty()) {
                    break;
                }
                names.insert(found.begin(), found.end());
            }
        }
    }
    return names;
}

bool defines_name(std::string_view source, std::string_view name) {
    const auto defines_it = [&](std::string_view line) {
        const std::string_view head = line.substr(0, line.find_first_of("(:"));
        return (head.starts_with("class ") || head.starts_with("def ")) && trim(head.substr(head.find(' '))) == name;
    };
    return std::ranges::any_of(split_lines(source), defines_it) || assigned_names(source).contains(std::string(name));
}

Define parse_size(std::string_view text) {
    const std::size_t equals = text.find('=');
    const std::string_view name = trim(text.substr(0, equals));
    if (equals == std::string_view::npos || !is_python_name(name)) {
        throw bad_input(fmt::format("{} is no size", quote_input(text)), "write it like batch_size=4");
    }
    const std::string_view value = trim(text.substr(equals + 1));
    if (!is_size_value(value)) {
        throw bad_input(fmt::format("the size {} cannot be {}", name, quote_input(value)),
                        "give a number, True or False, or a shape such as (16, 16)");
    }
    return {std::string(name), std::string(value)};
}

Error not_a_task(const fs::path& file) {
    return bad_input(fmt::format("{} is not a task; a task comes first, and then the submission", file.string()),
                     "a task is a task.yml, its folder, or a KernelBench problem with Model, get_inputs and "
                     "get_init_inputs; `kernelpad new` makes one");
}

Task load_kernelbench_problem(const fs::path& file, std::span<const std::string> sizes) {
    const std::string text = read_text_file(file, k_max_config_bytes);
    require_problem(file, text);
    const json::object values = read_sizes(file, text, sizes);

    Task task{.file = file, .document = {.kind = YamlNode::Kind::map}, .submission_names = {"model_new.py"}};
    task.kernelbench_problem = text;
    Config& config = task.config;
    config.task_name = file.stem();
    config.task_category = "KernelBench";
    config.submission = task.submission_names.front();
    config.audit.kernel = "submission.custom_kernel";
    config.sources = {{config.submission, ""}, {"problem.py", text}, {"sizes.json", write_json(values) + '\n'}};
    for (const EmbeddedFile& embedded : kernelbench_files()) {
        config.sources.push_back({std::string(embedded.name), std::string(embedded.bytes)});
    }
    add_built_in_harness(config);
    for (std::int64_t seed = 0; seed <= k_kernelbench_trials; ++seed) {
        (seed == 0 ? config.benchmarks : config.tests).emplace_back(values)["seed"] = seed;
    }
    config.mode = Mode::compile;
    return task;
}

}  // namespace kernelpad
