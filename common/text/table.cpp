#include "common/text/table.hpp"

#include <algorithm>
#include <utility>

#include "common/text/utf8.hpp"

namespace kernelpad {
namespace {

std::vector<std::vector<std::string>> titles_and_rows(const Table& table) {
    std::vector<std::vector<std::string>> rows(1);
    for (const Table::Column& column : table.columns) {
        rows.front().push_back(column.title);
    }
    rows.insert(rows.end(), table.rows.begin(), table.rows.end());
    for (std::vector<std::string>& row : rows) {
        row.resize(table.columns.size());
    }
    return rows;
}

}  // namespace

std::string to_text(const Table& table, std::string_view indent) {
    std::vector<std::vector<std::string>> rows = titles_and_rows(table);
    std::vector<std::size_t> widths(table.columns.size());
    for (std::vector<std::string>& row : rows) {
        for (std::size_t i = 0; i < row.size(); ++i) {
            row[i] = printable_line(row[i]);
            widths[i] = std::max(widths[i], count_code_points(row[i]));
        }
    }

    std::string text;
    for (const std::vector<std::string>& row : rows) {
        std::string line(indent);
        for (std::size_t i = 0; i < row.size(); ++i) {
            const std::string padding(widths[i] - count_code_points(row[i]), ' ');
            line += table.columns[i].align == Table::Align::left ? row[i] + padding : padding + row[i];
            line += "  ";
        }
        text += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
    }
    return text;
}

std::string to_markdown(const Table& table) {
    std::string rule = "|";
    for (const Table::Column& column : table.columns) {
        rule += column.align == Table::Align::left ? " --- |" : " ---: |";
    }
    rule += '\n';

    std::string text;
    for (const std::vector<std::string>& row : titles_and_rows(table)) {
        text += '|';
        for (const std::string& cell : row) {
            text += ' ' + markdown_escape(cell) + " |";
        }
        text += '\n' + std::exchange(rule, {});
    }
    return text;
}

std::string markdown_escape(std::string_view text) {
    constexpr std::string_view markup = "\\`*_[]<>|~&#!$";
    const std::string line = printable_line(text);
    std::string out;
    for (std::size_t i = 0; i < line.size(); ++i) {
        if (markup.find(line[i]) != std::string_view::npos) {
            out += '\\';
        }
        out += line[i];
        // GitHub links bare addresses and @names even when escaped; an empty comment breaks them up unseen.
        const std::string_view rest = std::string_view(line).substr(i);
        if (rest.starts_with("://") || rest.starts_with("ww.") || rest.starts_with('@')) {
            out += "<!-- -->";
        }
    }
    return out;
}

}  // namespace kernelpad
