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

// Where a verb declares its arguments. It keeps CLI11, which compiles slowly, in one source file.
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

    // Command lines for the end of --help.
    void examples(const std::vector<std::string>& lines);

private:
    CLI::App* m_app;
};

// The verb's work, once its flags are filled in. What it throws is reported by main, as JSON with --json.
using Action = std::function<ExitCode(Console&)>;

struct Verb {
    const char* name;
    const char* summary;
    Action (*declare)(Flags&);
};

// The chosen verb's work, or the printing of --help or --version. Throws bad input.
[[nodiscard]] Action parse_command_line(std::span<const Verb> verbs, std::span<char*> arguments);

}  // namespace kernelpad
