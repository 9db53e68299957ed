#include "launcher/results/document.hpp"

#include <array>

#include <fmt/core.h>

#include "common/base/encoding.hpp"
#include "common/base/limits.hpp"
#include "common/text/text.hpp"
#include "common/text/utf8.hpp"

namespace kernelpad {
namespace {

constexpr std::size_t k_excerpt_head_lines = 40;
constexpr std::size_t k_excerpt_tail_lines = 20;
constexpr std::size_t k_max_line_width = 1000;
constexpr std::size_t k_max_markdown_bytes = 512 * k_kib;

struct TextRenderer {
    Colour colour;

    [[nodiscard]] std::string paint(const std::string& text, std::string_view weight, Document::Tone tone) const {
        constexpr std::array colours{"39", "32", "31", "33"};
        const std::string line = printable_line(text, k_max_line_width);
        return colour == Colour::on
                   ? fmt::format("\x1b[{};{}m{}\x1b[0m", weight, colours.at(static_cast<std::size_t>(tone)), line)
                   : line;
    }

    std::string operator()(const Document::Heading& heading) const {
        return '\n' + paint(heading.text, "1", heading.tone) + '\n';
    }
    std::string operator()(const Document::Line& line) const { return "  " + paint(line.text, "0", line.tone) + '\n'; }
    std::string operator()(const Document::Detail& detail) const {
        return fmt::format("  {:<10}{}\n", detail.label, printable_line(detail.value));
    }
    std::string operator()(const Table& table) const { return to_text(table, "  "); }
    // The bar keeps a submission's output from passing for a line of ours.
    std::string operator()(const Document::Excerpt& excerpt) const {
        return "    | " + replace_all(printable(excerpt.text), "\n", "\n    | ") + '\n';
    }
};

struct MarkdownRenderer {
    // Lengthens the fence until it has more backticks than any run of them in `text`.
    static std::string fence_for(std::string_view text, std::string fence) {
        while (contains(text, fence)) {
            fence += '`';
        }
        return fence;
    }

    std::string operator()(const Document::Heading& heading) const {
        constexpr std::array marks{"", "✅ ", "❌ ", "⚠️ "};
        return fmt::format("### {}{}\n", marks.at(static_cast<std::size_t>(heading.tone)),
                           markdown_escape(printable_line(heading.text, k_max_line_width)));
    }
    std::string operator()(const Document::Line& line) const {
        return markdown_escape(printable_line(trim(line.text), k_max_line_width)) + '\n';
    }
    std::string operator()(const Document::Detail& detail) const {
        if (detail.value.starts_with("https://")) {
            return fmt::format("{}: <{}>\n", detail.label, percent_encode(detail.value, ":/?#@!$&+,;=%"));
        }
        const std::string value = printable_line(detail.value);
        return fmt::format("{0}: {1} {2} {1}\n", detail.label, fence_for(value, "`"), value);
    }
    std::string operator()(const Table& table) const { return to_markdown(table); }
    std::string operator()(const Document::Excerpt& excerpt) const {
        return fmt::format("{0}text\n{1}\n{0}\n", fence_for(excerpt.text, "```"), printable(excerpt.text));
    }
};

}  // namespace

void Document::lines(std::string_view text, Tone tone) {
    for (const std::string_view one : split_lines(text)) {
        line(std::string(one), tone);
    }
}

void Document::excerpt(std::string_view text) {
    if (trim(text).empty()) {
        return;
    }
    const std::vector<std::string_view> lines = split_lines(text.substr(0, text.find_last_not_of(" \r\n") + 1));
    std::string kept;
    for (std::size_t i = 0; i < lines.size(); ++i) {
        if (i == k_excerpt_head_lines && lines.size() > i + k_excerpt_tail_lines + 1) {
            kept += fmt::format("[{} more lines; --json has them]\n", lines.size() - i - k_excerpt_tail_lines);
            i = lines.size() - k_excerpt_tail_lines;
        }
        kept += printable_line(lines[i], k_max_line_width) + '\n';
    }
    kept.pop_back();
    blocks.emplace_back(Excerpt{std::move(kept)});
}

std::string to_text(const Document& document, Colour colour) {
    std::string text;
    for (const Document::Block& block : document.blocks) {
        text += std::visit(TextRenderer{colour}, block);
    }
    return text.starts_with('\n') ? text.substr(1) : text;
}

std::string to_markdown(const Document& document) {
    std::string text;
    bool is_cut = false;
    for (const Document::Block& block : document.blocks) {
        const std::string rendered = std::visit(MarkdownRenderer{}, block);
        // Small blocks go on past the cut, so that the verdict at the end stays.
        const std::size_t room =
            k_max_markdown_bytes - (std::holds_alternative<Document::Heading>(block) ? 1 : 64) * k_kib;
        if (text.size() + rendered.size() <= room) {
            text += rendered + '\n';
        } else {
            is_cut = true;
        }
    }
    return is_cut ? text + "Parts of this report were left out for its size.\n" : text;
}

}  // namespace kernelpad
