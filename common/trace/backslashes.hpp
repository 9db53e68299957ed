#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "common/trace/input.hpp"

namespace kernelpad::tracing {

// PyTorch writes names such as work\models\scan.py into JSON as they are. This passes JSON on, with the backslashes of
// such strings escaped. A string is judged whole, so that the \n of torch\nn\modules stays two characters.
class BackslashMender {
public:
    explicit BackslashMender(Input& input) : m_input(input) {}

    // Gives the next chunk, as Input::next() does.
    [[nodiscard]] std::string_view next();
    [[nodiscard]] std::uint64_t mended_strings() const { return m_mended_strings; }

private:
    [[nodiscard]] std::string_view mend(std::string_view text, bool is_last);

    Input& m_input;
    // This holds a string that the end of a chunk has cut, from its first backslash on.
    std::string m_held;
    std::string m_joined;
    std::string m_mended;
    std::uint64_t m_mended_strings = 0;
};

}  // namespace kernelpad::tracing
