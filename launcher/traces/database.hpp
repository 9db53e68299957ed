#pragma once

#include <memory>
#include <string>
#include <vector>

#include "common/trace/rows.hpp"
#include "launcher/traces/sqlite.hpp"

namespace kernelpad {

// A profiler's SQLite file, opened only for reading. Errors are bad input and do not name the file.
// All SQL is ours: nothing that the file or the user chose becomes part of a statement.
class ProfileDatabase {
public:
    // A column of the rows to read.
    struct Field {
        std::string name;
        // The field is empty if the table lacks this column: releases add and drop them. A constant needs no column.
        std::string column;
        // This is SQL for the value, which by default is the column itself.
        std::string value;
    };

    explicit ProfileDatabase(const fs::path& path) : m_database(path, sqlite::Access::read_only) {}

    // A view counts as a table.
    [[nodiscard]] bool has(const std::string& table, const std::string& column = {}) const;
    // Of several names that releases have given to one column, returns the first that the table has, or else the last.
    [[nodiscard]] std::string first_column(const std::string& table, const std::vector<std::string>& names) const;
    // Returns the first value of the first row, or 0 if there is no row.
    [[nodiscard]] std::int64_t integer(const std::string& query) const { return m_database.integer(query); }
    // The rows must not outlive the database.
    [[nodiscard]] std::unique_ptr<tracing::RowReader> select(const std::string& table, const std::vector<Field>& fields,
                                                             const std::string& condition = "true") const;

private:
    sqlite::Database m_database;
};

}  // namespace kernelpad
