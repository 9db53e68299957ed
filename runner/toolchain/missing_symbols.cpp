#include "runner/toolchain/missing_symbols.hpp"

#include <algorithm>
#include <cctype>

#include <cxxabi.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "common/text/text.hpp"
#include "common/text/utf8.hpp"

namespace kernelpad {
namespace {

constexpr std::size_t k_max_symbol_list_width = 500;

bool is_identifier_character(char character) {
    return std::isalnum(static_cast<unsigned char>(character)) != 0 || character == '_';
}

std::string demangled(const std::string& symbol) {
    const std::unique_ptr<char, decltype(&free)> name(
        symbol.starts_with("_Z") ? abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr) : nullptr, free);
    return name ? name.get() : symbol;
}

// Gives "scale" for "void tools::scale<4>(float*)".
std::string identifier_of(const std::string& symbol) {
    std::string name;
    int depth = 0;
    for (const char character : demangled(symbol)) {
        if (depth == 0 && character == '(') {
            break;
        }
        depth += character == '<' || character == '[' ? 1 : 0;
        name.append(depth == 0 ? 1 : 0, character);
        depth -= character == '>' || character == ']' ? 1 : 0;
    }
    return {std::find_if_not(name.rbegin(), name.rend(), is_identifier_character).base(), name.end()};
}

// Whether the text has the identifier before a mark that could follow it in a declaration, and so not just in prose.
bool names_identifier(std::string_view text, std::string_view identifier) {
    for (std::size_t at = text.find(identifier); at < text.size(); at = text.find(identifier, at + 1)) {
        const bool starts_word = at == 0 || !is_identifier_character(text[at - 1]);
        if (starts_word && trim(text.substr(at + identifier.size())).find_first_of("(<[{=;") == 0) {
            return true;
        }
    }
    return false;
}

// Returns the symbols, of those that the task's objects need, that are not the submission's to define.
std::set<std::string> symbols_of_task(const BuildContext& context, const NativeSteps& native,
                                      std::set<std::string> needed) {
    const std::set<std::string> submission = context.submission_names();
    std::vector<const SourceFile*> headers;
    std::string submitted_text;
    for (const auto* files : {&context.config.sources, &context.config.headers}) {
        for (const SourceFile& file : *files) {
            if (submission.contains(file.name)) {
                submitted_text = file.text;
            } else if (std::ranges::count(native.sources(), &file) == 0) {
                headers.push_back(&file);
            }
        }
    }
    const auto named_in = [](std::string_view text) {
        return [text](const std::string& symbol) { return names_identifier(text, identifier_of(symbol)); };
    };
    std::vector<std::string> submitted;
    std::ranges::copy_if(needed, std::back_inserter(submitted), named_in(submitted_text));
    if (submitted.empty()) {
        return {};
    }
    std::erase_if(needed, named_in(submitted_text));
    for (const SourceFile* header : headers) {
        if (std::ranges::any_of(submitted, named_in(header->text))) {
            std::erase_if(needed, named_in(header->text));
        }
    }
    return needed;
}

}  // namespace

std::set<std::string> undefined_symbols(std::string_view errors) {
    std::set<std::string> symbols;
    for (const std::string_view line : split_lines(errors)) {
        for (const std::string_view words : {"undefined reference to ", "undefined symbol: "}) {
            if (const std::size_t at = line.find(words); at != std::string_view::npos) {
                std::string symbol(line.substr(at + words.size()));
                std::erase_if(symbol, [](char mark) { return mark == '`' || mark == '\''; });
                symbols.insert(symbol.substr(0, symbol.find(' ')));
            }
        }
    }
    return symbols;
}

std::string find_symbols_missing_from_task(const BuildContext& context, const NativeSteps& native) {
    const fs::path program = context.sandbox.job_folder() / "trial/eval.out";
    // The submission is left out of this link, so it has no say in what the linker prints.
    const BuildStep alone = native.link(context.submission_names(), {"-Xlinker", "--no-demangle"}, program);
    std::vector<std::string> flags;
    std::vector<std::string> names;
    for (const std::string& symbol : symbols_of_task(context, native, undefined_symbols(alone.output.err))) {
        flags.insert(flags.end(), {"-Xlinker", fmt::format("--defsym={}=_start", symbol)});
        names.push_back(demangled(symbol));
    }
    if (names.empty() || native.link({}, flags, program).failed()) {
        return {};
    }
    return fmt::format(
        "the task's own code uses {}, which none of its sources or libraries defines; if the submission is to define "
        "that, declare it in one header with the submission's other functions",
        printable_line(fmt::format("{}", fmt::join(names, " and ")), k_max_symbol_list_width));
}

}  // namespace kernelpad
