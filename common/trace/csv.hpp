#pragma once

#include "common/trace/input.hpp"
#include "common/trace/rows.hpp"

namespace kernelpad::tracing {

inline constexpr std::size_t k_max_csv_row_bytes = 1024 * 1024;

// Reads a CSV file, whose rows may differ in their number of fields.
class CsvReader final : public RowReader {
public:
    explicit CsvReader(Input& input) : m_input(input) {}

    // Skips lines, such as a profiled program's output, up to the first that has one of these columns.
    // The separator is that line's: comma, semicolon or tab.
    [[nodiscard]] bool find_header(std::initializer_list<std::string_view> columns);

    // Call find_header() first. This skips blank rows and the lines that ncu starts with `==`. Throws bad input for a
    // last row that was plainly cut short.
    [[nodiscard]] bool next_row() override;
    // Returns whether the file ended without a line break, in a row that may have lost its end.
    [[nodiscard]] bool may_be_cut() const { return m_may_be_cut; }

    // Takes digit grouping and a decimal comma, as ncu prints them under a locale. `n/a` counts as empty.
    [[nodiscard]] std::optional<double> decimal(Column column) const;
    // Reads a quantity that has no fractions, so that 89.856 and 89,856 can only be grouped digits.
    [[nodiscard]] std::optional<double> count(Column column) const;

private:
    [[nodiscard]] std::string place() const override;
    [[nodiscard]] bool append_line();
    void split_row();
    void check_last_row();

    Input& m_input;
    std::string_view m_chunk;
    char m_separator = ',';
    std::string m_row;
    std::uint64_t m_line = 0;
    std::size_t m_fewest_fields = SIZE_MAX;
    bool m_lacks_line_break = false;
    bool m_may_be_cut = false;
};

}  // namespace kernelpad::tracing
