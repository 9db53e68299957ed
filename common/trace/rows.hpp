#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/error.hpp"

namespace kernelpad::tracing {

// Streams the rows of a table, from a CSV file or a database. Columns are found by name, whatever their case.
class RowReader {
public:
    // A column is an index into a row. It is npos if the table lacks the column, which then reads as empty.
    using Column = std::size_t;

    virtual ~RowReader() = default;

    [[nodiscard]] virtual bool next_row() = 0;
    // Returns bad input that names the current row.
    [[nodiscard]] Error error(std::string_view problem, std::string hint = {}) const;

    // Returns the first of these columns that the header has.
    [[nodiscard]] Column column(std::initializer_list<std::string_view> names) const;
    [[nodiscard]] bool has(std::string_view name) const { return column({name}) != std::string::npos; }
    // Throws bad input if there is no such column.
    [[nodiscard]] Column required_column(std::initializer_list<std::string_view> names) const;
    // Throws bad input if the row ends before that column, by default the header's last with a name.
    void require_fields(std::optional<Column> last = std::nullopt) const;

    [[nodiscard]] std::size_t field_count() const { return m_field_ends.size(); }
    [[nodiscard]] std::string_view text(Column column) const;
    // Returns the text without the ".0" that pandas gives to whole numbers in a column with gaps.
    [[nodiscard]] std::string_view id(Column column) const;
    // Gives nothing for an empty field, and throws bad input that names row, column and value for a bad one.
    [[nodiscard]] std::optional<std::int64_t> integer(Column column) const;
    [[nodiscard]] std::int64_t required_integer(Column column) const;

protected:
    // Names the current row, for example as "line 7".
    [[nodiscard]] virtual std::string place() const = 0;
    [[nodiscard]] Error bad_field(Column column, std::string_view expected, std::string hint = {}) const;

    std::vector<std::string> m_header;
    // The fields of the current row are stored end to end.
    std::string m_fields;
    std::vector<std::size_t> m_field_ends;
};

}  // namespace kernelpad::tracing
