#include "common/text/spelling.hpp"

#include <algorithm>
#include <numeric>
#include <vector>

#include <fmt/core.h>

#include "common/text/text.hpp"
#include "common/text/utf8.hpp"

namespace kernelpad {
namespace {

std::string folded_spelling(std::string_view word) {
    return replace_all(to_lower(word), "-", "_");
}

// This is Levenshtein's distance, with a swap of two neighbours as one edit.
std::size_t edit_distance(std::string_view from, std::string_view to) {
    std::vector<std::size_t> two_up(to.size() + 1);
    std::vector<std::size_t> above(to.size() + 1);
    std::vector<std::size_t> row(to.size() + 1);
    std::iota(row.begin(), row.end(), 0);
    for (std::size_t i = 1; i <= from.size(); ++i) {
        two_up.swap(above);
        above.swap(row);
        row[0] = i;
        for (std::size_t j = 1; j <= to.size(); ++j) {
            row[j] = std::min({above[j] + 1, row[j - 1] + 1, above[j - 1] + (from[i - 1] == to[j - 1] ? 0 : 1)});
            if (i > 1 && j > 1 && from[i - 1] == to[j - 2] && from[i - 2] == to[j - 1]) {
                row[j] = std::min(row[j], two_up[j - 2] + 1);
            }
        }
    }
    return row.back();
}

}  // namespace

std::optional<std::string_view> closest_word(std::string_view word, std::span<const std::string_view> known) {
    const std::string typed = folded_spelling(word);
    std::optional<std::string_view> closest;
    std::size_t least = std::string::npos;
    for (const std::string_view candidate : known) {
        const std::size_t allowed = (candidate.size() + 1) / 4;
        // This also bounds the work, however long the word is.
        if (typed.size() > candidate.size() + allowed) {
            continue;
        }
        const std::size_t distance = edit_distance(typed, folded_spelling(candidate));
        if (distance <= allowed && distance < least) {
            closest = candidate;
            least = distance;
        }
    }
    return closest;
}

std::string did_you_mean(std::string_view word, std::span<const std::string_view> known, std::string otherwise) {
    const std::optional<std::string_view> closest = closest_word(word, known);
    return closest ? fmt::format("did you mean '{}'?", *closest) : std::move(otherwise);
}

std::string quote_input(std::string_view text) {
    constexpr std::size_t most_characters = 40;
    std::string quoted = fmt::format("'{}'", printable_line(text, most_characters));
    while (!text.empty()) {
        if (const unsigned point = take_code_point(text).value_or(k_replacement_character); point >= 0x80) {
            return fmt::format("{} (with the character U+{:04X})", quoted, point);
        }
    }
    return quoted;
}

std::string quote_word_at(std::string_view text, std::size_t offset) {
    const std::string_view rest = first_line(text.substr(std::min(offset, text.size())));
    return rest.empty() ? "" : ", near " + quote_input(rest.substr(0, rest.find_first_of(" ,:", 1)));
}

}  // namespace kernelpad
