#include "launcher/traces/database.hpp"

#include <fmt/format.h>

namespace kernelpad {
namespace {

class QueryRows final : public tracing::RowReader {
public:
    QueryRows(sqlite::Statement query, std::string table) : m_query(std::move(query)), m_table(std::move(table)) {
        for (int column = 0; column < m_query.column_count(); ++column) {
            m_header.push_back(m_query.column_name(column));
        }
    }

    bool next_row() override {
        if (!m_query.step()) {
            return false;
        }
        m_row += 1;
        m_fields.clear();
        m_field_ends.clear();
        for (int column = 0; column < m_query.column_count(); ++column) {
            m_fields.append(m_query.find_text(column).value_or(""));
            m_field_ends.push_back(m_fields.size());
        }
        return true;
    }

private:
    [[nodiscard]] std::string place() const override { return fmt::format("row {} of {}", m_row, m_table); }

    sqlite::Statement m_query;
    std::string m_table;
    std::uint64_t m_row = 0;
};

}  // namespace

bool ProfileDatabase::has(const std::string& table, const std::string& column) const {
    return integer(fmt::format(
               "SELECT count(*) FROM pragma_table_info('{0}') WHERE '{1}' = '' OR name = '{1}' COLLATE NOCASE", table,
               column)) > 0;
}

std::string ProfileDatabase::first_column(const std::string& table, const std::vector<std::string>& names) const {
    return *std::find_if(names.begin(), names.end() - 1, [&](const std::string& name) { return has(table, name); });
}

std::unique_ptr<tracing::RowReader> ProfileDatabase::select(const std::string& table, const std::vector<Field>& fields,
                                                            const std::string& condition) const {
    std::vector<std::string> columns;
    columns.reserve(fields.size());
    for (const Field& field : fields) {
        const std::string value = field.value.empty() ? fmt::format("[{}]", field.column) : field.value;
        columns.push_back(fmt::format("{} AS [{}]", has(table, field.column) ? value : "NULL", field.name));
    }
    const std::string query = fmt::format("SELECT {} FROM {} WHERE {}", fmt::join(columns, ", "), table, condition);
    return std::make_unique<QueryRows>(m_database.prepare(query), table);
}

}  // namespace kernelpad
