#include "runner/sandbox/excerpt.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "common/text/text.hpp"
#include "common/text/utf8.hpp"

namespace kernelpad {
namespace {

constexpr std::size_t k_long_tail_bytes = std::size_t{256} * 1024;

std::string tidy_output(std::string_view bytes) {
    return replace_all(replace_all(clean_utf8(bytes), "\r\n", "\n"), "\r", "\n");
}

bool continues_character(char byte) {
    return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80U;
}

// Cuts the head at its last line break if that keeps half of it. Otherwise it drops the last character, which may be
// incomplete.
std::string_view whole_head(std::string_view head) {
    const std::size_t line_end = head.rfind('\n');
    if (line_end != std::string_view::npos && line_end >= head.size() / 2) {
        return head.substr(0, line_end + 1);
    }
    for (int i = 0; i < 3 && !head.empty() && continues_character(head.back()); ++i) {
        head.remove_suffix(1);
    }
    return head.empty() ? head : head.substr(0, head.size() - 1);
}

std::string_view whole_tail(std::string_view tail) {
    const std::size_t line_end = tail.find('\n');
    if (line_end < tail.size() / 2) {
        return tail.substr(line_end + 1);
    }
    for (int i = 0; i < 3 && !tail.empty() && continues_character(tail.front()); ++i) {
        tail.remove_prefix(1);
    }
    return tail;
}

}  // namespace

void Excerpt::append(std::string_view bytes) {
    m_total += bytes.size();
    const std::size_t for_head = std::min(bytes.size(), m_half - m_head.size());
    m_head.append(bytes.substr(0, for_head));
    bytes.remove_prefix(for_head);

    const std::size_t kept = std::max(m_half, k_long_tail_bytes);
    m_tail.append(bytes);
    // The tail is cut only now and then, so that a flood of short writes costs little.
    if (m_tail.size() > 2 * kept) {
        m_tail.erase(0, m_tail.size() - kept);
    }
}

std::string Excerpt::with_tail(std::size_t bytes) const {
    const std::string_view end = std::string_view(m_tail).substr(m_tail.size() - std::min(m_tail.size(), bytes));
    if (m_total == m_head.size() + end.size()) {
        return tidy_output(m_head + m_tail);
    }
    const std::string_view head = whole_head(m_head);
    const std::string_view tail = whole_tail(end);
    return fmt::format("{}{}[...] {} bytes omitted\n{}", tidy_output(head), head.ends_with('\n') ? "" : "\n",
                       m_total - head.size() - tail.size(), tidy_output(tail));
}

}  // namespace kernelpad
