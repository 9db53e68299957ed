#include "launcher/cli/flags.hpp"

#include <algorithm>
#include <type_traits>

#include <CLI/CLI.hpp>

#include "common/base/version.hpp"
#include "common/text/spelling.hpp"
#include "common/text/text.hpp"
#include "launcher/cli/completion.hpp"
#include "launcher/cli/syntax.hpp"

namespace kernelpad {
namespace {

template <typename T>
constexpr bool k_is_list = false;
template <typename T>
constexpr bool k_is_list<std::vector<T>> = true;

// CLI11 would read 010 as eight, and an empty word as zero.
template <typename T>
void store(const std::string& name, const std::string& word, T& target) {
    if constexpr (std::is_same_v<T, std::string>) {
        target = word;
    } else if constexpr (std::is_arithmetic_v<T>) {
        const std::optional<T> number = parse_number<T>(word);
        if (!number) {
            throw bad_input(name + " must be a " + (std::is_integral_v<T> ? "whole " : "") + "number, not '" + word +
                            "'");
        }
        target = *number;
    } else if constexpr (k_is_list<T>) {
        store(name, word, target.emplace_back());
    } else {
        store(name, word, target.emplace());
    }
}

template <typename T>
CLI::Option* add_value(CLI::App& app, const std::string& names, T& target, const std::string& help) {
    const CLI::callback_t store_all = [names, &target](const CLI::results_t& words) {
        for (const std::string& word : words) {
            store(names, word, target);
        }
        return true;
    };
    return app.add_option(names, store_all, help)
        ->multi_option_policy(k_is_list<T> ? CLI::MultiOptionPolicy::TakeAll : CLI::MultiOptionPolicy::TakeLast);
}

Syntax syntax_of(const CLI::App& app) {
    Syntax syntax{.name = app.get_name(), .summary = app.get_description()};
    for (const CLI::Option* option : app.get_options()) {
        if (option->get_positional()) {
            syntax.arguments.push_back({option->get_name(true), option->get_allow_extra_args()});
            continue;
        }
        const std::string value_name = option->get_items_expected_max() > 0 ? option->get_type_name() : "";
        for (const std::string& name : option->get_lnames()) {
            syntax.flags.push_back({"--" + name, value_name, option->get_description()});
        }
        for (const std::string& name : option->get_snames()) {
            syntax.flags.push_back({"-" + name, value_name, option->get_description()});
        }
    }
    for (const CLI::App* verb : app.get_subcommands({})) {
        syntax.verbs.push_back(syntax_of(*verb));
    }
    return syntax;
}

template <typename Entry>
std::vector<std::string_view> names_in(const std::vector<Entry>& entries) {
    std::vector<std::string_view> names;
    std::ranges::transform(entries, std::back_inserter(names), &Entry::name);
    return names;
}

// An unknown word is reported in place of `fault`, since it is the likely cause of whatever else is wrong.
Error usage_error(const CLI::App& app, const std::string& fault) {
    const std::vector<CLI::App*> chosen = app.get_subcommands();
    const Syntax command = syntax_of(chosen.empty() ? app : *chosen[0]);
    const std::string help = "see `kernelpad " + (chosen.empty() ? "" : command.name + " ") + "--help`";

    std::vector<std::string> left = app.remaining(true);
    std::erase(left, "--");
    if (left.empty()) {
        return bad_input(fault, help);
    }
    if (const std::string flag = left[0].substr(0, left[0].find('=')); flag.starts_with('-')) {
        if (!app.remaining().empty() && find_named(command.flags, flag) != nullptr) {
            return bad_input(flag + " must come after the command", help);
        }
        return bad_input("unknown flag '" + flag + "'", did_you_mean(flag, names_in(command.flags), help));
    }
    const std::string what = chosen.empty() ? "unknown command" : "unexpected argument";
    return bad_input(what + " '" + left[0] + "'", did_you_mean(left[0], names_in(command.verbs), help));
}

Action printing(std::string text) {
    return [text = std::move(text)](Console& console) {
        console.print(text);
        return ExitCode::passed;
    };
}

std::string examples_section(const std::vector<std::string>& lines) {
    std::string section = "Examples:";
    for (const std::string& line : lines) {
        section += "\n  " + line;
    }
    return section;
}

}  // namespace

template <typename T>
void Flags::option(const std::string& names, const std::string& value_name, T& target, const std::string& help) {
    add_value(*m_app, names, target, help)->type_name(value_name);
}

template <typename T>
void Flags::argument(const std::string& name, T& target, const std::string& help) {
    CLI::Option* added = add_value(*m_app, name, target, help);
    added->multi_option_policy(CLI::MultiOptionPolicy::Throw)->required(k_is_list<T> || std::is_same_v<T, std::string>);
    if (k_is_list<T>) {
        added->expected(1, -1)->allow_extra_args();
    }
}

template void Flags::option(const std::string&, const std::string&, std::string&, const std::string&);
template void Flags::option(const std::string&, const std::string&, std::int64_t&, const std::string&);
template void Flags::option(const std::string&, const std::string&, double&, const std::string&);
template void Flags::option(const std::string&, const std::string&, std::optional<std::string>&, const std::string&);
template void Flags::option(const std::string&, const std::string&, std::optional<std::int64_t>&, const std::string&);
template void Flags::option(const std::string&, const std::string&, std::optional<double>&, const std::string&);
template void Flags::option(const std::string&, const std::string&, std::vector<std::string>&, const std::string&);
template void Flags::option(const std::string&, const std::string&, std::vector<std::int64_t>&, const std::string&);
template void Flags::argument(const std::string&, std::string&, const std::string&);
template void Flags::argument(const std::string&, std::optional<std::string>&, const std::string&);
template void Flags::argument(const std::string&, std::vector<std::string>&, const std::string&);

void Flags::flag(const std::string& names, bool& target, const std::string& help) {
    m_app->add_flag_callback(names, [&target] { target = true; }, help);
}

void Flags::brief_flag() {
    m_app->add_flag("--brief")
        ->description("Print one short line of JSON, with verdicts and times")
        ->disable_flag_override();
}

void Flags::examples(const std::vector<std::string>& lines) {
    m_app->footer(examples_section(lines));
}

Action parse_command_line(std::span<const Verb> verbs, std::span<char*> arguments) {
    CLI::App app("Runs GPU kernels on GitHub Actions or here, and reports verdict, timings and profile.", "kernelpad");
    app.get_formatter()->column_width(32);
    app.get_formatter()->label("SUBCOMMAND", "COMMAND");
    app.set_version_flag("--version", "kernelpad " + std::string(version()));
    app.require_subcommand(0, 1);
    bool is_quiet = false;
    const auto add_common_flags = [&](CLI::App& target) {
        target.add_flag("--json")->description("Print one JSON document, on failure too")->disable_flag_override();
        Flags(target).flag("-q,--quiet", is_quiet, "Print no progress; warnings and errors stay");
    };
    add_common_flags(app);

    std::vector<std::pair<const CLI::App*, Action>> actions;
    for (const Verb& verb : verbs) {
        CLI::App* command = app.add_subcommand(verb.name, verb.summary)->group("Commands");
        Flags flags(*command);
        actions.emplace_back(command, verb.declare(flags));
        add_common_flags(*command);
    }
    app.footer(examples_section(
                   {"kernelpad run examples/softmax-cpp --local", "kernelpad doctor --local", "kernelpad run --help"}) +
               "\n\nExit codes: 0 passed, 1 the submission failed or regressed, 2 bad input, 3 not carried out, "
               "130 interrupted");

    if (arguments.size() > 1 && arguments[1] == k_complete_argument) {
        return printing(complete(syntax_of(app), std::vector<std::string>(arguments.begin() + 2, arguments.end())));
    }
    try {
        app.parse(static_cast<int>(arguments.size()), arguments.data());
    } catch (const CLI::CallForHelp&) {
        return printing(app.help());
    } catch (const CLI::CallForVersion& request) {
        return printing(std::string(request.what()) + '\n');
    } catch (const CLI::ParseError& fault) {
        throw usage_error(app, fault.what());
    }
    const auto chosen = std::ranges::find_if(actions, [](const auto& action) { return action.first->parsed(); });
    if (chosen == actions.end()) {
        throw usage_error(app, "no command was given");
    }
    return [action = chosen->second, is_quiet](Console& console) {
        if (is_quiet) {
            console.make_quiet();
        }
        return action(console);
    };
}

}  // namespace kernelpad
