#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "common/base/files.hpp"

struct sqlite3;
struct sqlite3_stmt;

// Just enough around SQLite's C interface. Everything throws Error, and StoreFull if the disk is.
namespace kernelpad::service::sqlite {

// Text is borrowed until the statement has run.
using Value = std::variant<std::monostate, std::int64_t, std::string_view>;

class Row {
public:
    explicit Row(sqlite3_stmt* statement) : m_statement(statement) {}

    [[nodiscard]] std::int64_t integer(int column) const;
    // Nothing for NULL.
    [[nodiscard]] std::optional<std::string_view> find_text(int column) const;
    [[nodiscard]] std::string text(int column) const { return std::string(find_text(column).value_or("")); }

private:
    sqlite3_stmt* m_statement;
};

// For one thread at a time.
class Database {
public:
    // Creates the file if there is none.
    explicit Database(const fs::path& file);

    // Any number of statements, without parameters.
    void run_script(const std::string& sql);
    // One statement, which stays prepared. Returns how many rows it changed.
    std::size_t run(const std::string& sql, const std::vector<Value>& values = {},
                    const std::function<void(const Row&)>& on_row = {});
    [[nodiscard]] std::int64_t integer(const std::string& sql);

    // All of `work` takes effect, or none.
    void transaction(const std::function<void()>& work);
    // Moves the write-ahead log into the database and empties it. False if a reader or the disk is in the way.
    bool empty_log() noexcept;

private:
    void check(int code) const;

    using Statement = std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>;
    std::unique_ptr<sqlite3, int (*)(sqlite3*)> m_connection;
    std::map<std::string, Statement> m_statements;
};

}  // namespace kernelpad::service::sqlite
