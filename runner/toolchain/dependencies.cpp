#include "runner/toolchain/dependencies.hpp"

#include <algorithm>

#include "common/base/limits.hpp"
#include "common/text/text.hpp"

namespace kernelpad {
namespace {

constexpr std::uint64_t k_max_dependency_file_bytes = 8 * k_mib;

bool quotes_name(std::string_view text, const std::string& path) {
    const std::string name = fs::path(path).filename();
    return contains(text, name + '"') || contains(text, name + '>') || contains(text, name + "\\\"");
}

}  // namespace

std::vector<std::string> parse_dependency_file(std::string_view text) {
    std::vector<std::string> words(1);
    for (std::size_t i = 0; i < text.size(); ++i) {
        const std::string_view pair = text.substr(i, 2);
        if (pair == "\\ " || pair == "\\#" || pair == "$$") {
            words.back() += text[++i];
        } else if (pair == "\\\n" || text[i] == ' ' || text[i] == '\t' || text[i] == '\n') {
            words.emplace_back();
        } else {
            words.back() += text[i];
        }
    }
    const auto colon = std::ranges::find_if(words, [](const std::string& word) { return word.ends_with(':'); });
    words.erase(words.begin(), colon);
    std::erase_if(words, [](const std::string& word) { return word.empty() || word.ends_with(':'); });
    return words;
}

std::vector<std::string> read_dependency_file(const fs::path& path) {
    return parse_dependency_file(read_file(path, k_max_dependency_file_bytes));
}

std::vector<const SourceFile*> files_named_by(const SourceFile& source, const Config& config) {
    std::vector<const SourceFile*> named{&source};
    for (std::size_t done = 0; done < named.size(); ++done) {
        for (const auto* files : {&config.sources, &config.headers}) {
            for (const SourceFile& file : *files) {
                if (std::ranges::find(named, &file) == named.end() && quotes_name(named[done]->text, file.name)) {
                    named.push_back(&file);
                }
            }
        }
    }
    return named;
}

}  // namespace kernelpad
