#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace kernelpad {

// The known word that `word` is most likely a slip for, if any is near: about one wrong, missing, extra or swapped
// letter in four. Letter case and the choice of `-` or `_` are no difference. Of equally near words the first wins.
[[nodiscard]] std::optional<std::string_view> closest_word(std::string_view word,
                                                           std::span<const std::string_view> known);

// A hint: "did you mean 'x'?", or `otherwise` if no known word is near.
[[nodiscard]] std::string did_you_mean(std::string_view word, std::span<const std::string_view> known,
                                       std::string otherwise = {});

}  // namespace kernelpad
