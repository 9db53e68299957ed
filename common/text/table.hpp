#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace kernelpad {

// Cells may hold anyone's text: each rendering escapes it.
struct Table {
    enum class Align { left, right };
    struct Column {
        std::string title;
        Align align = Align::left;
    };

    std::vector<Column> columns;
    std::vector<std::vector<std::string>> rows;
};

[[nodiscard]] std::string to_text(const Table& table, std::string_view indent = {});
[[nodiscard]] std::string to_markdown(const Table& table);

// Returns one line that Markdown shows literally, with no markup, HTML or link.
[[nodiscard]] std::string markdown_escape(std::string_view text);

}  // namespace kernelpad
