#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace kernelpad {

// With the marker between head and tail, this stays under kernelbot's 16 KiB for a stream.
inline constexpr std::size_t k_output_excerpt_bytes = 16'000;

// Keeps the head and the tail of a stream of any length, in constant memory.
class Excerpt {
public:
    explicit Excerpt(std::size_t limit = k_output_excerpt_bytes) : m_half(limit / 2) {}

    void append(std::string_view bytes);

    // Returns valid UTF-8 without NUL, with LF for CR and CRLF. One line in the middle says how much was left out.
    [[nodiscard]] std::string text() const { return with_tail(m_half); }
    // The same with a far longer tail, in which a long message does not push its own traceback out.
    [[nodiscard]] std::string long_text() const { return with_tail(m_tail.size()); }

private:
    [[nodiscard]] std::string with_tail(std::size_t bytes) const;

    std::size_t m_half;
    std::string m_head;
    std::string m_tail;
    std::uint64_t m_total = 0;
};

}  // namespace kernelpad
