#pragma once

#include <cstddef>
#include <string>
#include <string_view>

// These pick the part of a program's output that is worth showing. No verdict depends on them.
namespace kernelpad {

// Keeps at most `bytes` from the start, and cuts no character in two.
[[nodiscard]] std::string_view start_of(std::string_view text, std::size_t bytes);

// Keeps the first and the last lines of a long text, within about `bytes`. A compiler and a sanitizer begin with the
// cause, and a traceback ends with it.
[[nodiscard]] std::string both_ends_of(std::string_view text, std::size_t lines, std::size_t bytes);

}  // namespace kernelpad
