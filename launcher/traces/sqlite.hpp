#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "common/base/declined.hpp"
#include "common/base/files.hpp"

struct sqlite3;
struct sqlite3_blob;
struct sqlite3_stmt;

namespace kernelpad {

// A write throws this when the disk or a quota has no room for it.
class StoreFull : public Declined {
public:
    explicit StoreFull(const std::string& message)
        : Declined(Reason::no_room,
                   Error(ErrorKind::unavailable, message, "nothing was stored; try again when there is room")) {}
};

// A thin wrapper of SQLite's C interface, for profilers' files and for the service's store.
namespace sqlite {

// Text is borrowed until the statement has run.
using Value = std::variant<std::monostate, std::int64_t, std::string_view>;

// A prepared statement, and the row that it has reached. It must not outlive its database.
class Statement {
public:
    // Moves to the next row. Returns false if there is none.
    bool step();

    [[nodiscard]] int column_count() const;
    [[nodiscard]] std::string column_name(int column) const;

    [[nodiscard]] std::int64_t integer(int column) const;
    // Returns nothing for NULL. The text is valid until the next step.
    [[nodiscard]] std::optional<std::string_view> find_text(int column) const;
    [[nodiscard]] std::string text(int column) const { return std::string(find_text(column).value_or("")); }

private:
    friend class Database;
    explicit Statement(sqlite3_stmt* statement);

    std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> m_statement;
};

enum class Access {
    // The file is a user's input, so every failure is thrown as bad input.
    read_only,
    // The file is ours, and is created if it is missing. A failure is thrown as StoreFull, or else as an outage.
    read_write,
};

// One stored value, to be read in parts. While it is open, its database is in a read transaction.
class Blob {
public:
    [[nodiscard]] std::size_t size() const;
    // Returns fewer bytes only at the end of the value.
    [[nodiscard]] std::string read(std::size_t offset, std::size_t most_bytes) const;

private:
    friend class Database;
    Blob(sqlite3* connection, sqlite3_blob* blob);

    sqlite3* m_connection;
    std::unique_ptr<sqlite3_blob, int (*)(sqlite3_blob*)> m_blob;
};

// Only one thread at a time may use a database.
class Database {
public:
    explicit Database(const fs::path& file, Access access = Access::read_write);

    // Runs any number of statements that have no parameters.
    void run_script(const std::string& sql);
    // Runs one statement, which stays prepared for the next call. Returns how many rows it changed.
    std::size_t run(const std::string& sql, const std::vector<Value>& values = {},
                    const std::function<void(const Statement&)>& on_row = {});
    // For a caller that steps through the rows itself.
    [[nodiscard]] Statement prepare(const std::string& sql) const;
    // Returns the first value of the first row, or 0 if there is no row.
    [[nodiscard]] std::int64_t integer(const std::string& sql) const;
    [[nodiscard]] Blob open_blob(const char* table, const char* column, std::int64_t row_id) const;

    // Lets SQL call `function` with one text. What the function throws fails the statement.
    void define_function(const char* name, std::string (*function)(std::string_view));

    // Either all of `work` takes effect, or none of it.
    void transaction(const std::function<void()>& work);
    // Moves the write-ahead log into the database and empties it. Returns false if a reader or the disk prevents that.
    bool empty_log() noexcept;

private:
    std::unique_ptr<sqlite3, int (*)(sqlite3*)> m_connection;
    std::map<std::string, Statement> m_statements;
};

}  // namespace sqlite
}  // namespace kernelpad
