#pragma once

#include <array>
#include <optional>
#include <string>

#include "common/base/enum_names.hpp"
#include "launcher/cli/flags.hpp"
#include "launcher/results/document.hpp"

namespace kernelpad {

enum class OutputFormat { text, markdown, json };

template <>
struct EnumNames<OutputFormat> {
    static constexpr std::string_view noun = "format";
    static constexpr std::array names{"text", "markdown", "json"};
};

void add_format_flag(Flags& flags, std::optional<std::string>& target);

// Throws bad input. Check Console::wants_json() first, which covers both --json and --format json.
[[nodiscard]] OutputFormat parse_format(const std::optional<std::string>& flag);

// Prints the document as text or Markdown.
void print_document(const Document& document, OutputFormat format, Console& console);

}  // namespace kernelpad
