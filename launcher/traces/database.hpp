#pragma once

#include <memory>
#include <string>
#include <vector>

#include "common/base/files.hpp"
#include "common/trace/rows.hpp"

struct sqlite3;

namespace kernelpad {

// A profiler's SQLite file, opened only for reading. Errors are bad input and do not name the file.
// All SQL is ours: nothing that the file or the user chose becomes part of a statement.
class ProfileDatabase {
public:
    // A column of the rows to read.
    struct Field {
        std::string name;
        // The field is empty if the table lacks this column: releases add and drop them. "" for none.
        std::string column;
        // SQL; by default the column itself.
        std::string value;
    };

    explicit ProfileDatabase(const fs::path& path);

    // A view counts as a table.
    [[nodiscard]] bool has(const std::string& table, const std::string& column = {}) const;
    // Of several names that releases have given to one column, returns the first that the table has, or else the last.
    [[nodiscard]] std::string first_column(const std::string& table, const std::vector<std::string>& names) const;
    // The first value of the first row; 0 if there is none.
    [[nodiscard]] std::int64_t integer(const std::string& query) const;
    // The rows must not outlive the database.
    [[nodiscard]] std::unique_ptr<tracing::RowReader> select(const std::string& table, const std::vector<Field>& fields,
                                                             const std::string& condition = "true") const;

private:
    std::unique_ptr<sqlite3, int (*)(sqlite3*)> m_connection;
};

}  // namespace kernelpad
