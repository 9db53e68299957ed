#include "common/job/excerpts.hpp"

#include <algorithm>
#include <vector>

#include <fmt/format.h>

#include "common/text/text.hpp"

namespace kernelpad {
namespace {

bool continues_character(std::string_view text, std::size_t offset) {
    return offset < text.size() && (static_cast<unsigned char>(text[offset]) & 0xC0U) == 0x80U;
}

std::string_view end_of(std::string_view text, std::size_t bytes) {
    std::size_t start = text.size() - std::min(text.size(), bytes);
    while (continues_character(text, start)) {
        ++start;
    }
    return text.substr(start);
}

}  // namespace

std::string_view start_of(std::string_view text, std::size_t bytes) {
    while (bytes > 0 && continues_character(text, bytes)) {
        --bytes;
    }
    return text.substr(0, bytes);
}

std::string both_ends_of(std::string_view text, std::size_t lines, std::size_t bytes) {
    std::vector<std::string_view> kept = split_lines(trim(text));
    if (kept.size() > lines) {
        const auto half = static_cast<std::ptrdiff_t>(lines / 2);
        kept.insert(kept.erase(kept.begin() + half, kept.end() - half), "[...]");
    }
    const std::string joined = fmt::format("{}", fmt::join(kept, "\n"));
    return joined.size() <= bytes ? joined
                                  : fmt::format("{} [...] {}", start_of(joined, bytes / 2), end_of(joined, bytes / 2));
}

}  // namespace kernelpad
