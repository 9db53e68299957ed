#include "common/trace/rows.hpp"

#include <fmt/format.h>

#include "common/text/text.hpp"
#include "common/text/utf8.hpp"

namespace kernelpad::tracing {
namespace {

bool is_same_column(std::string_view a, std::string_view b) {
    return !a.empty() && a.size() == b.size() && to_lower(a) == to_lower(b);
}

}  // namespace

RowReader::Column RowReader::column(std::initializer_list<std::string_view> names) const {
    for (const std::string_view name : names) {
        for (Column i = 0; i < m_header.size(); ++i) {
            if (is_same_column(m_header[i], name)) {
                return i;
            }
        }
    }
    return std::string::npos;
}

RowReader::Column RowReader::required_column(std::initializer_list<std::string_view> names) const {
    const Column found = column(names);
    if (found == std::string::npos) {
        throw bad_input(fmt::format("there is no column {}", *names.begin()));
    }
    return found;
}

void RowReader::require_fields(std::optional<Column> last) const {
    std::size_t needed = last ? *last + 1 : m_header.size();
    while (needed > 0 && m_header[needed - 1].empty()) {
        --needed;
    }
    if (m_field_ends.size() < needed) {
        throw error(fmt::format("the row is cut short: it has {} of {} fields", m_field_ends.size(), needed),
                    "copy or record the file again, or remove that row");
    }
}

std::string_view RowReader::text(Column column) const {
    if (column >= m_field_ends.size()) {
        return {};
    }
    const std::size_t begin = column == 0 ? 0 : m_field_ends[column - 1];
    return trim(std::string_view(m_fields).substr(begin, m_field_ends[column] - begin));
}

std::string_view RowReader::id(Column column) const {
    const std::string_view field = text(column);
    return field.substr(0, field.size() - (field.ends_with(".0") ? 2 : 0));
}

std::optional<std::int64_t> RowReader::integer(Column column) const {
    return text(column).empty() ? std::nullopt : std::optional(required_integer(column));
}

std::int64_t RowReader::required_integer(Column column) const {
    const std::string_view digits = id(column);
    const std::optional<std::int64_t> value = parse_number<std::int64_t>(digits);
    if (!value || *value < 0) {
        const bool is_rounded = contains(to_lower(digits), "e+");
        throw bad_field(column, "a whole number from 0 up",
                        is_rounded ? "a spreadsheet rounds long numbers; give the file as the profiler wrote it" : "");
    }
    return *value;
}

Error RowReader::error(std::string_view problem, std::string hint) const {
    return bad_input(fmt::format("{}: {}", place(), problem), std::move(hint));
}

Error RowReader::bad_field(Column column, std::string_view expected, std::string hint) const {
    const std::string name = column < m_header.size() ? m_header[column] : fmt::format("field {}", column + 1);
    return error(fmt::format("{} is '{}', not {}", name, printable_line(text(column), 40), expected), std::move(hint));
}

}  // namespace kernelpad::tracing
