#include "launcher/task/directives.hpp"

#include <array>

#include <fmt/core.h>

#include "common/text/spelling.hpp"
#include "common/text/text.hpp"
#include "common/text/utf8.hpp"

namespace kernelpad {
namespace {

constexpr std::array<std::string_view, 2> k_directive_markers{"#!POPCORN", "//!POPCORN"};
constexpr std::array<std::string_view, 3> k_directive_keywords{"gpu", "gpus", "leaderboard"};
constexpr std::size_t k_max_directive_warnings = 20;

std::string_view take_word(std::string_view& line) {
    line = trim(line);
    const std::string_view word = line.substr(0, line.find_first_of(" \t"));
    line.remove_prefix(word.size());
    return word;
}

}  // namespace

Directives read_directives(std::string_view submission, std::string_view file) {
    Directives directives;
    std::size_t number = 0;
    const auto warn = [&](std::string_view word, std::string_view hint) {
        if (directives.warnings.size() < k_max_directive_warnings) {
            directives.warnings.push_back(fmt::format("{}:{}: '{}' makes no directive, so the line is ignored; {}",
                                                      file, number, printable_line(word, 40), hint));
        }
    };
    for (std::string_view line : split_lines(submission)) {
        ++number;
        const std::string_view typed = take_word(line);
        const std::optional<std::string_view> marker =
            contains(typed, "!") ? closest_word(typed, k_directive_markers) : std::nullopt;
        if (!marker) {
            continue;
        }
        const std::string keyword = to_lower(take_word(line));
        if (typed != *marker) {
            warn(typed, did_you_mean(typed, k_directive_markers));
        } else if (keyword == "gpu" || keyword == "gpus") {
            directives.gpu = GpuDirective{std::string(take_word(line)), number};
        } else if (keyword != "leaderboard") {
            warn(keyword, did_you_mean(keyword, k_directive_keywords, "the keywords are gpu and leaderboard"));
        }
    }
    return directives;
}

}  // namespace kernelpad
