#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "launcher/cli/console.hpp"

namespace CLI {
class App;
}

namespace kernelpad {

// A verb declares its arguments through this class. It keeps CLI11, which compiles slowly, in one source file.
//
// `names` is as CLI11 takes it: "--mode", "-o,--output", or "TASK" for a positional argument. A positional
// std::string or vector is required. T is std::string, std::int64_t or double, or an optional or vector of one.
class Flags {
public:
    explicit Flags(CLI::App& app) : m_app(&app) {}

    // `value_name` stands for the value in --help.
    template <typename T>
    void option(const std::string& names, const std::string& value_name, T& target, const std::string& help);

    template <typename T>
    void argument(const std::string& name, T& target, const std::string& help);

    void flag(const std::string& names, bool& target, const std::string& help);

    // Adds --brief, which Console::wants_brief() then tells of.
    void brief_flag();

    // These command lines appear at the end of --help.
    void examples(const std::vector<std::string>& lines);

private:
    CLI::App* m_app;
};

// An Action does the verb's work once its flags are parsed. main() reports what it throws, as JSON with --json.
using Action = std::function<ExitCode(Console&)>;

struct Verb {
    const char* name;
    const char* summary;
    Action (*declare)(Flags&);
};

// Returns the chosen verb's action, or one that prints --help or --version. Throws bad input.
[[nodiscard]] Action parse_command_line(std::span<const Verb> verbs, std::span<char*> arguments);

}  // namespace kernelpad
