#include "common/trace/csv.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "common/text/text.hpp"

namespace kernelpad::tracing {
namespace {

// With a comma as the mark, "1,234,567" is grouped, but "0,125" and "88,35" are not.
bool is_grouped(std::string_view digits, char mark) {
    const std::vector<std::string_view> groups = split(digits, mark);
    return !groups[0].empty() && groups[0].size() <= 3 && groups[0][0] != '0' &&
           std::all_of(groups.begin() + 1, groups.end(), [](std::string_view group) { return group.size() == 3; });
}

std::optional<double> parse_local_number(std::string_view text, bool prefers_decimal_comma) {
    const std::size_t comma = text.rfind(',');
    const std::size_t point = text.rfind('.');
    bool has_decimal_comma = comma != text.npos && point != text.npos && comma > point;
    if (point == text.npos && comma != text.npos) {
        has_decimal_comma = text.find(',') == comma && (prefers_decimal_comma || !is_grouped(text, ','));
    } else if (comma == text.npos) {
        has_decimal_comma = text.find('.') != point;
    }
    const char group_mark = has_decimal_comma ? '.' : ',';
    const std::string_view whole = text.substr(0, has_decimal_comma ? comma : point);
    if (whole.find(group_mark) != text.npos && !is_grouped(whole, group_mark)) {
        return std::nullopt;
    }
    std::string plain(text);
    std::erase(plain, group_mark);
    std::replace(plain.begin(), plain.end(), ',', '.');
    return parse_number<double>(plain);
}

}  // namespace

bool CsvReader::append_line() {
    for (bool has_read = false;; has_read = true) {
        m_chunk = m_chunk.empty() ? m_input.next() : m_chunk;
        if (m_chunk.empty()) {
            m_lacks_line_break = has_read;
            return has_read;
        }
        m_line += has_read ? 0 : 1;
        const std::size_t end = m_chunk.find('\n');
        m_row += m_chunk.substr(0, end);
        if (m_row.size() > k_max_csv_row_bytes) {
            throw error("the row is longer than " + format_bytes(k_max_csv_row_bytes));
        }
        m_chunk.remove_prefix(end == m_chunk.npos ? m_chunk.size() : end + 1);
        if (end != m_chunk.npos) {
            return true;
        }
    }
}

void CsvReader::split_row() {
    m_fields.resize(m_row.size());
    m_field_ends.clear();
    std::size_t size = 0;
    bool is_quoted = false;
    for (std::size_t i = 0; i < m_row.size(); ++i) {
        const char c = m_row[i];
        if (c == '"' && (!is_quoted || m_row[i + 1] != '"')) {
            is_quoted = !is_quoted;
        } else if (c == m_separator && !is_quoted) {
            m_field_ends.push_back(size);
        } else {
            m_fields[size++] = c;
            i += c == '"' ? 1 : 0;
        }
    }
    m_field_ends.push_back(size);
    m_fields.resize(size);
}

bool CsvReader::find_header(std::initializer_list<std::string_view> columns) {
    for (m_row.clear(); append_line(); m_row.clear()) {
        for (const char separator : {',', ';', '\t'}) {
            m_separator = separator;
            split_row();
            m_header.clear();
            for (Column i = 0; i < m_field_ends.size(); ++i) {
                m_header.emplace_back(text(i));
            }
            if (m_header.size() > 1 && column(columns) != std::string::npos) {
                return true;
            }
        }
    }
    return false;
}

bool CsvReader::next_row() {
    for (m_row.clear(); append_line(); m_row.clear()) {
        if (m_row.starts_with("==")) {
            continue;
        }
        const std::uint64_t first_line = m_line;
        for (auto quotes = std::ranges::count(m_row, '"'); quotes % 2 != 0;) {
            m_row += '\n';
            const std::size_t counted = m_row.size();
            if (!append_line()) {
                throw bad_input(fmt::format("line {}: a quote is never closed", first_line),
                                "if the file was cut short, copy or record it again");
            }
            quotes += std::ranges::count(std::string_view(m_row).substr(counted), '"');
        }
        split_row();
        if (!trim(m_fields).empty()) {
            check_last_row();
            return true;
        }
    }
    return false;
}

// Profilers end every row with a line break. So do most editors, but not all.
void CsvReader::check_last_row() {
    if (m_lacks_line_break) {
        require_fields(std::min(m_fewest_fields, m_header.size()) - 1);
        m_may_be_cut = m_field_ends.size() < m_header.size() || !m_row.ends_with('"');
    }
    m_fewest_fields = std::min(m_fewest_fields, m_field_ends.size());
}

std::string CsvReader::place() const {
    return fmt::format("line {}", m_line);
}

std::optional<double> CsvReader::decimal(Column column) const {
    const std::string field = to_lower(text(column));
    if (field.empty() || field.ends_with("n/a") || field.ends_with("nan")) {
        return std::nullopt;
    }
    const std::optional<double> value = parse_local_number(field, m_separator == ';');
    if (!value || !std::isfinite(*value)) {
        throw bad_field(column, "a number");
    }
    return value;
}

std::optional<double> CsvReader::count(Column column) const {
    for (const char mark : {',', '.'}) {
        std::string digits(text(column));
        if (is_grouped(digits, mark) && std::erase(digits, mark) > 0 && parse_number<std::uint64_t>(digits)) {
            return parse_number<double>(digits);
        }
    }
    return decimal(column);
}

}  // namespace kernelpad::tracing
