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

// One line that Markdown shows as typed: no markup, HTML or link.
[[nodiscard]] std::string markdown_escape(std::string_view text);

}  // namespace kernelpad
