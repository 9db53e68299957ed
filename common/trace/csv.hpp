#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/error.hpp"
#include "common/trace/input.hpp"

namespace kernelpad::tracing {

inline constexpr std::size_t k_max_csv_row_bytes = 1024 * 1024;

// Streams the rows of a CSV file. Columns are found by name, whatever their case, and rows may be ragged.
class CsvReader {
public:
    // Of a row; npos for a column that the file lacks, which reads as empty.
    using Column = std::size_t;

    // For a file without a header: fields are found by position.
    explicit CsvReader(Input& input) : m_input(input) {}

    // Skips lines, such as a profiled program's output, up to the first that has one of these columns.
    // The separator is that line's: comma, semicolon or tab.
    [[nodiscard]] bool find_header(std::initializer_list<std::string_view> columns);

    // The first of these that the header has.
    [[nodiscard]] Column column(std::initializer_list<std::string_view> names) const;
    [[nodiscard]] bool has(std::string_view name) const { return column({name}) != std::string::npos; }
    // Throws bad input if there is no such column.
    [[nodiscard]] Column required_column(std::string_view name) const;

    // Skips blank rows and the lines that ncu starts with `==`.
    [[nodiscard]] bool next_row();

    [[nodiscard]] std::string_view text(Column column) const;
    // Without the ".0" that pandas gives to whole numbers in a column with gaps.
    [[nodiscard]] std::string_view id(Column column) const;
    // Each gives nothing for an empty field, and throws bad input that names line, column and value for a bad one.
    [[nodiscard]] std::optional<std::int64_t> integer(Column column) const;
    // Takes digit grouping and a decimal comma, as ncu prints them under a locale. `n/a` counts as empty.
    [[nodiscard]] std::optional<double> decimal(Column column) const;
    // The same for what has no fractions, so that 89.856 and 89,856 can only be grouped digits.
    [[nodiscard]] std::optional<double> count(Column column) const;
    [[nodiscard]] std::int64_t required_integer(Column column) const;

    [[nodiscard]] Error error(std::string_view problem, std::string hint = {}) const;

private:
    [[nodiscard]] bool append_line();
    void split_row();
    [[nodiscard]] Error bad_field(Column column, std::string_view expected, std::string hint = {}) const;

    Input& m_input;
    std::string_view m_chunk;
    char m_separator = ',';
    std::vector<std::string> m_header;
    std::string m_row;
    // The fields without their quotes, end to end.
    std::string m_fields;
    std::vector<std::size_t> m_field_ends;
    std::uint64_t m_line = 0;
};

}  // namespace kernelpad::tracing
