#pragma once

#include <array>
#include <span>
#include <string>
#include <string_view>

#include "common/base/embedded.hpp"
#include "common/base/enum_names.hpp"
#include "launcher/cli/syntax.hpp"

namespace kernelpad {

enum class Shell { bash, zsh, fish };

template <>
struct EnumNames<Shell> {
    static constexpr std::string_view noun = "shell";
    static constexpr std::array names{"bash", "zsh", "fish"};
};

[[nodiscard]] std::span<const EmbeddedFile> completion_files();

// The script lists no flags. At each Tab it runs `kernelpad __complete WORD...`, so it cannot go out of date.
[[nodiscard]] std::string_view completion_script(Shell shell);

inline constexpr std::string_view k_complete_argument = "__complete";

// Completes the last of the words after `kernelpad`, which may be empty. The answer has a line for each
// candidate, with any description after a tab, or is one line, `:files` or `:folders`, which leaves it to the shell.
// For --flag=VALUE the candidates are the values alone.
[[nodiscard]] std::string complete(const Syntax& program, std::span<const std::string> words);

}  // namespace kernelpad
