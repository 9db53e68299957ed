#include "launcher/cli/output_format.hpp"

namespace kernelpad {

void add_format_flag(Flags& flags, std::optional<std::string>& target) {
    flags.option("--format", "FORMAT", target, "One of " + enum_choices<OutputFormat>());
}

OutputFormat parse_format(const std::optional<std::string>& flag) {
    return parse_enum<OutputFormat>(flag.value_or("text"));
}

void print_document(const Document& document, OutputFormat format, Console& console) {
    console.print(format == OutputFormat::markdown
                      ? to_markdown(document)
                      : to_text(document, console.wants_colour() ? Colour::on : Colour::off));
}

}  // namespace kernelpad
