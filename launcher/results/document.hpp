#pragma once

#include <string>
#include <variant>
#include <vector>

#include "common/text/table.hpp"

namespace kernelpad {

// The content of a report, apart from its look. Any text in it may come from a submission, so the renderers escape it.
struct Document {
    enum class Tone { plain, good, bad, warning };

    struct Heading {
        std::string text;
        Tone tone = Tone::plain;
    };
    struct Line {
        std::string text;
        Tone tone = Tone::plain;
    };
    // Output or a message, with its line breaks.
    struct Excerpt {
        std::string text;
    };
    // A value to copy: an id, a command or a URL.
    struct Detail {
        std::string label;
        std::string value;
    };
    using Block = std::variant<Heading, Line, Excerpt, Detail, Table>;

    std::vector<Block> blocks;

    void heading(std::string text, Tone tone = Tone::plain) { blocks.emplace_back(Heading{std::move(text), tone}); }
    void line(std::string text, Tone tone = Tone::plain) { blocks.emplace_back(Line{std::move(text), tone}); }
    // Adds each line of the text, and none for an empty one.
    void lines(std::string_view text, Tone tone = Tone::plain);
    void warning(const std::string& text) { line("warning: " + text, Tone::warning); }
    // Keeps the first and last lines of a long text. Adds nothing for a blank one.
    void excerpt(std::string_view text);
    void detail(std::string label, std::string value) {
        blocks.emplace_back(Detail{std::move(label), std::move(value)});
    }
    void table(Table table) { blocks.emplace_back(std::move(table)); }
};

enum class Colour { off, on };

[[nodiscard]] std::string to_text(const Document& document, Colour colour);
// Gives at most 512 KiB, which fits the summary of a job on GitHub.
[[nodiscard]] std::string to_markdown(const Document& document);

}  // namespace kernelpad
