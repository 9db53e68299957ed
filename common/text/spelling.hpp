#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace kernelpad {

// Finds the known word that `word` is most likely a typo of. About one letter in four may be wrong, missing, extra or
// swapped. Letter case and the choice of `-` or `_` are ignored. Of equally near words the first wins.
[[nodiscard]] std::optional<std::string_view> closest_word(std::string_view word,
                                                           std::span<const std::string_view> known);

// Returns the hint "did you mean 'x'?", or `otherwise` if no known word is near.
[[nodiscard]] std::string did_you_mean(std::string_view word, std::span<const std::string_view> known,
                                       std::string otherwise = {});

// Puts what a user typed in quotes, for an error message. It also names the first character beyond ASCII, since a
// no-break space or a curly quote looks like the plain one.
[[nodiscard]] std::string quote_input(std::string_view text);

// Returns ", near 'WORD'" for the word that starts where a parser stopped, or "" if the line ends there.
[[nodiscard]] std::string quote_word_at(std::string_view text, std::size_t offset);

}  // namespace kernelpad
