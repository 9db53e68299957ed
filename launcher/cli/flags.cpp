#include "launcher/cli/flags.hpp"

#include <algorithm>
#include <type_traits>

#include <CLI/CLI.hpp>

#include "common/text.hpp"
#include "common/version.hpp"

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

Error usage_error(const CLI::App& app, const std::string& message) {
    const std::vector<CLI::App*> chosen = app.get_subcommands();
    return bad_input(message, "see `kernelpad " + (chosen.empty() ? "" : chosen[0]->get_name() + " ") + "--help`");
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

void Flags::examples(const std::vector<std::string>& lines) {
    std::string footer = "Examples:";
    for (const std::string& line : lines) {
        footer += "\n  " + line;
    }
    m_app->footer(footer);
}

Action parse_command_line(std::span<const Verb> verbs, std::span<char*> arguments) {
    CLI::App app("Runs GPU kernels on GitHub Actions or here, and reports verdict, timings and profile.", "kernelpad");
    app.get_formatter()->column_width(32);
    app.set_version_flag("--version", "kernelpad " + std::string(version()));
    app.require_subcommand(0, 1);
    const auto add_json_flag = [](CLI::App& target) {
        target.add_flag("--json")->description("Print one JSON document, on failure too")->disable_flag_override();
    };
    add_json_flag(app);

    std::vector<std::pair<const CLI::App*, Action>> actions;
    for (const Verb& verb : verbs) {
        CLI::App* command = app.add_subcommand(verb.name, verb.summary)->group("Commands");
        Flags flags(*command);
        actions.emplace_back(command, verb.declare(flags));
        add_json_flag(*command);
    }
    app.footer(
        "Exit codes: 0 passed, 1 the submission failed or regressed, 2 bad input, 3 not carried out, 130 interrupted");

    const auto printing = [](std::string text) {
        return [text = std::move(text)](Console& console) {
            console.print(text);
            return ExitCode::passed;
        };
    };
    try {
        app.parse(static_cast<int>(arguments.size()), arguments.data());
    } catch (const CLI::CallForHelp&) {
        return printing(app.help());
    } catch (const CLI::CallForVersion& request) {
        return printing(std::string(request.what()) + '\n');
    } catch (const CLI::ExtrasError&) {
        // CLI11's own message lists every word that is left, last first.
        const std::string what = app.get_subcommands().empty() ? "unknown command" : "unexpected argument";
        throw usage_error(app, what + " '" + app.remaining(true).at(0) + "'");
    } catch (const CLI::ParseError& fault) {
        throw usage_error(app, fault.what());
    }
    const auto chosen = std::ranges::find_if(actions, [](const auto& action) { return action.first->parsed(); });
    return chosen != actions.end() ? chosen->second : throw usage_error(app, "no command was given");
}

}  // namespace kernelpad
