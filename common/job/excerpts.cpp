#include "common/job/excerpts.hpp"

#include <algorithm>
#include <vector>

#include <fmt/format.h>

#include "common/text/text.hpp"

namespace kernelpad {
namespace {

constexpr std::string_view k_traceback_header = "Traceback (most recent call last):\n";
// An exception's message may go on for some lines, and nothing marks its end but a blank line.
constexpr std::ptrdiff_t k_exception_lines = 11;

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

std::optional<Traceback> find_traceback(std::string_view output) {
    const std::size_t start = output.rfind(k_traceback_header);
    if (start == std::string_view::npos) {
        return std::nullopt;
    }
    const std::vector<std::string_view> lines = split_lines(output.substr(start));
    const auto is_frame = [](std::string_view line) { return line.starts_with(' ') || line.starts_with('\t'); };
    const auto exception = std::find_if_not(lines.begin() + 1, lines.end(), is_frame);
    if (exception == lines.end() || exception->empty()) {
        return std::nullopt;
    }
    const auto limit = exception + std::min(k_exception_lines, lines.end() - exception);
    const std::string_view last = *(std::find(exception, limit, "") - 1);
    return Traceback{.text = {lines.front().begin(), last.end()}, .exception = *exception};
}

}  // namespace kernelpad
