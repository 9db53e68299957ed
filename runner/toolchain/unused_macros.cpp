#include "runner/toolchain/unused_macros.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <set>

#include "common/text/text.hpp"

namespace kernelpad {
namespace {

bool has_identifier(std::string_view text, std::string_view name) {
    const auto is_in_word = [&](std::size_t at) {
        return at < text.size() && (std::isalnum(static_cast<unsigned char>(text[at])) != 0 || text[at] == '_');
    };
    for (std::size_t at = text.find(name); at != std::string_view::npos; at = text.find(name, at + 1)) {
        if ((at == 0 || !is_in_word(at - 1) || text.substr(0, at).ends_with("-D")) && !is_in_word(at + name.size())) {
            return true;
        }
    }
    return false;
}

bool may_name_file_of_macros(std::string_view word) {
    return word.starts_with('@') ||
           std::ranges::any_of(std::array{",@", "=@", "-optf", "-options-file", "-specs", "-imacros", "--config"},
                               [&](const char* option) { return contains(word, option); });
}

// Poison does not show a use in a macro that was defined before it, by the compiler or on the command line.
std::set<std::string> provable_among(std::set<std::string> names, const std::vector<Define>& defines,
                                     const std::vector<std::string>& other_words) {
    if (std::ranges::any_of(other_words, may_name_file_of_macros)) {
        return {};
    }
    std::erase_if(names, [&](const std::string& name) {
        const auto word_has_it = [&](const std::string& word) { return has_identifier(word, name); };
        const auto value_has_it = [&](const Define& define) { return word_has_it(define.value.value_or("")); };
        return name.starts_with('_') || std::ranges::any_of(other_words, word_has_it) ||
               std::ranges::any_of(defines, value_has_it);
    });
    return names;
}

}  // namespace

std::vector<Define> macros_in_use(const std::vector<Define>& defines, const std::vector<std::string_view>& task_texts,
                                  const std::vector<std::string>& other_words,
                                  const TryPreprocessor& try_preprocessor) {
    std::set<std::string> all;
    std::ranges::transform(defines, std::inserter(all, all.end()), &Define::name);
    all = provable_among(std::move(all), defines, other_words);
    // The task may name a macro only in a comment, so all are tried first.
    std::set<std::string> unnamed = all;
    std::erase_if(unnamed, [&](const std::string& name) {
        return std::ranges::any_of(task_texts, [&](std::string_view text) { return has_identifier(text, name); });
    });
    if (unnamed == all) {
        unnamed.clear();
    }

    for (const std::set<std::string>& names : {all, unnamed}) {
        std::vector<Define> rest = defines;
        std::erase_if(rest, [&](const Define& define) { return names.contains(define.name); });
        std::string header;
        for (const std::string& name : names) {
            header += "#pragma GCC poison " + name + "\n";
        }
        if (!names.empty() && try_preprocessor(rest, header)) {
            return rest;
        }
    }
    return defines;
}

}  // namespace kernelpad
