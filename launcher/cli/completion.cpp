#include "launcher/cli/completion.hpp"

#include <algorithm>
#include <array>

#include "common/job/config.hpp"
#include "common/text/utf8.hpp"
#include "launcher/cli/output_format.hpp"
#include "launcher/settings/settings.hpp"

namespace kernelpad {
namespace {

// A value is completed as a path if --help gives it one of these names.
constexpr std::array k_file_values{"FILE", "OUT",   "TASK",  "SUBMISSION", "RESULT",        "BASE",
                                   "NEW",  "INPUT", "TRACE", "MANIFEST",   "reference|FILE"};
constexpr std::array k_folder_values{"DIR", "FOLDER"};

// The state of the parser after all words but the last.
struct LineSoFar {
    const Syntax* command = nullptr;
    const FlagSyntax* awaiting_value = nullptr;
    std::size_t arguments = 0;
    bool flags_ended = false;
};

LineSoFar read_line_so_far(const Syntax& program, std::span<const std::string> words) {
    LineSoFar line{.command = &program};
    for (const std::string& word : words) {
        if (line.awaiting_value != nullptr) {
            line.awaiting_value = nullptr;
        } else if (word == "--") {
            line.flags_ended = true;
        } else if (word.starts_with('-') && !line.flags_ended) {
            const FlagSyntax* flag = find_named(line.command->flags, word);
            line.awaiting_value = flag != nullptr && !flag->value_name.empty() ? flag : nullptr;
        } else if (const Syntax* verb = find_named(line.command->verbs, word)) {
            line.command = verb;
        } else {
            ++line.arguments;
        }
    }
    return line;
}

std::string candidate(std::string_view typed, std::string_view word, std::string_view description = {}) {
    if (!word.starts_with(typed)) {
        return {};
    }
    return printable_line(word).append(description.empty() ? "" : "\t").append(description) + '\n';
}

template <typename Enum>
std::vector<std::string> all_names() {
    return {EnumNames<Enum>::names.begin(), EnumNames<Enum>::names.end()};
}

std::vector<Gpu> gpus_to_offer() {
    try {
        return load_settings({}).gpus;
    } catch (const Error&) {
        // The command itself will say what is wrong with kernelpad.yml.
        return builtin_gpus();
    }
}

std::vector<std::string> choices_of(std::string_view name) {
    std::vector<std::string> choices;
    if (name == "--mode") {
        choices = all_names<Mode>();
    } else if (name == "--format") {
        choices = all_names<OutputFormat>();
    } else if (name == "--profiler") {
        choices = all_names<Profiler>();
    } else if (name == "--trace-metadata") {
        choices = all_names<MetadataGroup>();
        choices.insert(choices.end(), {"all", "none"});
    } else if (name == "--gpu") {
        std::ranges::transform(gpus_to_offer(), std::back_inserter(choices), &Gpu::name);
    } else if (name == "SHELL") {
        choices = all_names<Shell>();
    }
    return choices;
}

std::string complete_value(std::string_view name, std::string_view value_name, std::string_view typed) {
    if (std::ranges::count(k_file_values, value_name) > 0) {
        return ":files\n";
    }
    if (std::ranges::count(k_folder_values, value_name) > 0) {
        return ":folders\n";
    }
    std::string answer;
    for (const std::string& choice : choices_of(name)) {
        answer += candidate(typed, choice);
    }
    return answer;
}

std::string complete_flag(const Syntax& command, std::string_view typed) {
    if (const std::size_t equals = typed.find('='); equals != std::string_view::npos) {
        const FlagSyntax* flag = find_named(command.flags, typed.substr(0, equals));
        return flag != nullptr ? complete_value(flag->name, flag->value_name, typed.substr(equals + 1)) : "";
    }
    std::string answer;
    for (const FlagSyntax& flag : command.flags) {
        answer += candidate(typed, flag.name, flag.help);
    }
    return answer;
}

std::string complete_argument(const Syntax& command, std::size_t index, std::string_view typed) {
    const std::vector<ArgumentSyntax>& arguments = command.arguments;
    if (index < arguments.size() || (!arguments.empty() && arguments.back().repeats)) {
        const std::string& name = arguments[std::min(index, arguments.size() - 1)].name;
        return complete_value(name, name, typed);
    }
    std::string answer;
    for (const Syntax& verb : command.verbs) {
        answer += candidate(typed, verb.name, verb.summary);
    }
    return answer;
}

}  // namespace

std::string_view completion_script(Shell shell) {
    const std::string name = "kernelpad." + std::string(name_of(shell));
    return std::ranges::find(completion_files(), name, &EmbeddedFile::name)->bytes;
}

std::string complete(const Syntax& program, std::span<const std::string> words) {
    if (words.empty()) {
        return {};
    }
    const std::string& typed = words.back();
    const LineSoFar line = read_line_so_far(program, words.first(words.size() - 1));
    if (line.awaiting_value != nullptr) {
        return complete_value(line.awaiting_value->name, line.awaiting_value->value_name, typed);
    }
    if (typed.starts_with('-') && !line.flags_ended) {
        return complete_flag(*line.command, typed);
    }
    return complete_argument(*line.command, line.arguments, typed);
}

}  // namespace kernelpad
