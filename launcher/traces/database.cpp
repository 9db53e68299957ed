#include "launcher/traces/database.hpp"

#include <fmt/format.h>
#include <sqlite3.h>

namespace kernelpad {
namespace {

Error database_fault(sqlite3* connection) {
    return bad_input(fmt::format("cannot read the database: {}", sqlite3_errmsg(connection)),
                     "if it was cut short, or the profiler is still writing it, copy or record it again");
}

class QueryRows final : public tracing::RowReader {
public:
    QueryRows(sqlite3* connection, const std::string& query, std::string table) : m_table(std::move(table)) {
        sqlite3_stmt* statement = nullptr;
        if (sqlite3_prepare_v2(connection, query.c_str(), -1, &statement, nullptr) != SQLITE_OK) {
            throw database_fault(connection);
        }
        m_statement.reset(statement);
        for (int index = 0; index < sqlite3_column_count(statement); ++index) {
            m_header.emplace_back(sqlite3_column_name(statement, index));
        }
    }

    bool next_row() override {
        sqlite3_stmt* statement = m_statement.get();
        const int code = sqlite3_step(statement);
        if (code == SQLITE_DONE) {
            return false;
        }
        if (code != SQLITE_ROW) {
            throw database_fault(sqlite3_db_handle(statement));
        }
        m_row += 1;
        m_fields.clear();
        m_field_ends.clear();
        for (int index = 0; index < sqlite3_column_count(statement); ++index) {
            if (const unsigned char* text = sqlite3_column_text(statement, index)) {
                m_fields.append(reinterpret_cast<const char*>(text), sqlite3_column_bytes(statement, index));
            }
            m_field_ends.push_back(m_fields.size());
        }
        return true;
    }

private:
    [[nodiscard]] std::string place() const override { return fmt::format("row {} of {}", m_row, m_table); }

    std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> m_statement{nullptr, sqlite3_finalize};
    std::string m_table;
    std::uint64_t m_row = 0;
};

}  // namespace

ProfileDatabase::ProfileDatabase(const fs::path& path) : m_connection(nullptr, sqlite3_close) {
    sqlite3* connection = nullptr;
    // Absolute, or a name that begins with "file:" would be taken for a URI.
    const int code = sqlite3_open_v2(fs::absolute(path).c_str(), &connection, SQLITE_OPEN_READONLY, nullptr);
    m_connection.reset(connection);
    if (code != SQLITE_OK) {
        throw database_fault(connection);
    }
}

bool ProfileDatabase::has(const std::string& table, const std::string& column) const {
    return integer(fmt::format(
               "SELECT count(*) FROM pragma_table_info('{0}') WHERE '{1}' = '' OR name = '{1}' COLLATE NOCASE", table,
               column)) > 0;
}

std::string ProfileDatabase::first_column(const std::string& table, const std::vector<std::string>& names) const {
    return *std::find_if(names.begin(), names.end() - 1, [&](const std::string& name) { return has(table, name); });
}

std::int64_t ProfileDatabase::integer(const std::string& query) const {
    QueryRows rows(m_connection.get(), query, "a table");
    return rows.next_row() ? rows.integer(0).value_or(0) : 0;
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
    return std::make_unique<QueryRows>(m_connection.get(), query, table);
}

}  // namespace kernelpad
