#include "launcher/traces/sqlite.hpp"

#include <algorithm>

#include <fmt/core.h>
#include <sqlite3.h>

namespace kernelpad::sqlite {
namespace {

// An operator's sqlite3 shell may hold a lock for a moment.
constexpr int k_busy_milliseconds = 2000;

[[noreturn]] void throw_failure(sqlite3* connection, Access access) {
    if (access == Access::read_only) {
        throw bad_input(fmt::format("cannot read the database: {}", sqlite3_errmsg(connection)),
                        "if it was cut short, or the profiler is still writing it, copy or record it again");
    }
    const std::string message = fmt::format("the database failed: {}", sqlite3_errmsg(connection));
    // A quota or a limit on file size shows as a failed write.
    const int code = sqlite3_extended_errcode(connection);
    if (code == SQLITE_FULL || code == SQLITE_IOERR_WRITE || code == SQLITE_IOERR_SHMSIZE) {
        throw StoreFull(message);
    }
    throw Error(ErrorKind::unavailable, message);
}

void check(sqlite3* connection, int code) {
    if (code != SQLITE_OK) {
        throw_failure(connection,
                      sqlite3_db_readonly(connection, "main") == 1 ? Access::read_only : Access::read_write);
    }
}

int bind_value(sqlite3_stmt* statement, int index, const Value& value) {
    if (const auto* number = std::get_if<std::int64_t>(&value)) {
        return sqlite3_bind_int64(statement, index, *number);
    }
    if (const auto* text = std::get_if<std::string_view>(&value)) {
        // A null pointer would bind NULL.
        return sqlite3_bind_text64(statement, index, text->empty() ? "" : text->data(), text->size(), SQLITE_STATIC,
                                   SQLITE_UTF8);
    }
    return sqlite3_bind_null(statement, index);
}

}  // namespace

Statement::Statement(sqlite3_stmt* statement) : m_statement(statement, sqlite3_finalize) {}

bool Statement::step() {
    const int code = sqlite3_step(m_statement.get());
    check(sqlite3_db_handle(m_statement.get()), code == SQLITE_ROW || code == SQLITE_DONE ? SQLITE_OK : code);
    return code == SQLITE_ROW;
}

int Statement::column_count() const {
    return sqlite3_column_count(m_statement.get());
}

std::string Statement::column_name(int column) const {
    return sqlite3_column_name(m_statement.get(), column);
}

std::int64_t Statement::integer(int column) const {
    return sqlite3_column_int64(m_statement.get(), column);
}

std::optional<std::string_view> Statement::find_text(int column) const {
    const auto* text = reinterpret_cast<const char*>(sqlite3_column_text(m_statement.get(), column));
    if (text == nullptr) {
        return std::nullopt;
    }
    return std::string_view(text, sqlite3_column_bytes(m_statement.get(), column));
}

Blob::Blob(sqlite3* connection, sqlite3_blob* blob) : m_connection(connection), m_blob(blob, sqlite3_blob_close) {}

std::size_t Blob::size() const {
    return sqlite3_blob_bytes(m_blob.get());
}

std::string Blob::read(std::size_t offset, std::size_t most_bytes) const {
    std::string bytes(std::min(most_bytes, size() - std::min(offset, size())), '\0');
    check(m_connection,
          sqlite3_blob_read(m_blob.get(), bytes.data(), static_cast<int>(bytes.size()), static_cast<int>(offset)));
    return bytes;
}

Database::Database(const fs::path& file, Access access) : m_connection(nullptr, sqlite3_close) {
    const int flags = access == Access::read_only ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE;
    sqlite3* connection = nullptr;
    // The path is made absolute, since SQLite may take a name that begins with "file:" for a URI.
    const int code = sqlite3_open_v2(fs::absolute(file).c_str(), &connection, flags, nullptr);
    m_connection.reset(connection);
    if (code != SQLITE_OK) {
        throw_failure(connection, access);
    }
    sqlite3_busy_timeout(connection, k_busy_milliseconds);
}

void Database::run_script(const std::string& sql) {
    check(m_connection.get(), sqlite3_exec(m_connection.get(), sql.c_str(), nullptr, nullptr, nullptr));
}

std::size_t Database::run(const std::string& sql, const std::vector<Value>& values,
                          const std::function<void(const Statement&)>& on_row) {
    auto known = m_statements.find(sql);
    if (known == m_statements.end()) {
        known = m_statements.emplace(sql, prepare(sql)).first;
    }
    Statement& statement = known->second;
    const decltype(statement.m_statement) reset_at_end(statement.m_statement.get(), sqlite3_reset);
    for (int index = 0; const Value& value : values) {
        check(m_connection.get(), bind_value(statement.m_statement.get(), ++index, value));
    }
    while (statement.step()) {
        if (on_row) {
            on_row(statement);
        }
    }
    return sqlite3_changes(m_connection.get());
}

Statement Database::prepare(const std::string& sql) const {
    sqlite3_stmt* statement = nullptr;
    check(m_connection.get(), sqlite3_prepare_v2(m_connection.get(), sql.c_str(), -1, &statement, nullptr));
    return Statement(statement);
}

std::int64_t Database::integer(const std::string& sql) const {
    Statement statement = prepare(sql);
    return statement.step() ? statement.integer(0) : 0;
}

Blob Database::open_blob(const char* table, const char* column, std::int64_t row_id) const {
    sqlite3_blob* blob = nullptr;
    check(m_connection.get(), sqlite3_blob_open(m_connection.get(), "main", table, column, row_id, 0, &blob));
    return {m_connection.get(), blob};
}

void Database::define_function(const char* name, std::string (*function)(std::string_view)) {
    const auto call = [](sqlite3_context* context, int /*count*/, sqlite3_value** arguments) {
        try {
            const auto* text = reinterpret_cast<const char*>(sqlite3_value_text(*arguments));
            const std::string value = reinterpret_cast<decltype(function)>(sqlite3_user_data(context))(
                std::string_view(text, sqlite3_value_bytes(*arguments)));
            sqlite3_result_text64(context, value.data(), value.size(), SQLITE_TRANSIENT, SQLITE_UTF8);
        } catch (const std::exception& error) {
            sqlite3_result_error(context, error.what(), -1);
        }
    };
    check(m_connection.get(), sqlite3_create_function(m_connection.get(), name, 1, SQLITE_UTF8 | SQLITE_DIRECTONLY,
                                                      reinterpret_cast<void*>(function), call, nullptr, nullptr));
}

void Database::transaction(const std::function<void()>& work) {
    run("BEGIN IMMEDIATE");
    try {
        work();
        run("COMMIT");
    } catch (...) {
        // After some errors SQLite has rolled back already, and refuses this.
        sqlite3_exec(m_connection.get(), "ROLLBACK", nullptr, nullptr, nullptr);
        throw;
    }
}

bool Database::empty_log() noexcept {
    // A backup can read for minutes, and must not hold up the jobs.
    sqlite3_busy_timeout(m_connection.get(), 0);
    const int code =
        sqlite3_wal_checkpoint_v2(m_connection.get(), nullptr, SQLITE_CHECKPOINT_TRUNCATE, nullptr, nullptr);
    sqlite3_busy_timeout(m_connection.get(), k_busy_milliseconds);
    return code == SQLITE_OK;
}

}  // namespace kernelpad::sqlite
