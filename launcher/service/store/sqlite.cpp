#include "launcher/service/store/sqlite.hpp"

#include <fmt/core.h>
#include <sqlite3.h>

#include "launcher/service/store/store.hpp"

namespace kernelpad::service::sqlite {
namespace {

// For an operator's sqlite3 shell. Nothing else shares the file.
constexpr int k_busy_milliseconds = 2000;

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

std::int64_t Row::integer(int column) const {
    return sqlite3_column_int64(m_statement, column);
}

std::optional<std::string_view> Row::find_text(int column) const {
    const auto* text = reinterpret_cast<const char*>(sqlite3_column_text(m_statement, column));
    if (text == nullptr) {
        return std::nullopt;
    }
    return std::string_view(text, sqlite3_column_bytes(m_statement, column));
}

Database::Database(const fs::path& file) : m_connection(nullptr, sqlite3_close) {
    sqlite3* connection = nullptr;
    const int code = sqlite3_open(file.c_str(), &connection);
    m_connection.reset(connection);
    check(code);
    sqlite3_busy_timeout(connection, k_busy_milliseconds);
}

void Database::run_script(const std::string& sql) {
    check(sqlite3_exec(m_connection.get(), sql.c_str(), nullptr, nullptr, nullptr));
}

std::size_t Database::run(const std::string& sql, const std::vector<Value>& values,
                          const std::function<void(const Row&)>& on_row) {
    auto known = m_statements.find(sql);
    if (known == m_statements.end()) {
        sqlite3_stmt* prepared = nullptr;
        check(sqlite3_prepare_v2(m_connection.get(), sql.c_str(), -1, &prepared, nullptr));
        known = m_statements.emplace(sql, Statement(prepared, sqlite3_finalize)).first;
    }
    const Statement running(known->second.get(), sqlite3_reset);
    for (int index = 0; const Value& value : values) {
        check(bind_value(running.get(), ++index, value));
    }
    for (int code = sqlite3_step(running.get()); code != SQLITE_DONE; code = sqlite3_step(running.get())) {
        check(code == SQLITE_ROW ? SQLITE_OK : code);
        if (on_row) {
            on_row(Row(running.get()));
        }
    }
    return sqlite3_changes(m_connection.get());
}

std::int64_t Database::integer(const std::string& sql) {
    std::int64_t value = 0;
    run(sql, {}, [&value](const Row& row) { value = row.integer(0); });
    return value;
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

void Database::check(int code) const {
    if (code == SQLITE_OK) {
        return;
    }
    const std::string message = fmt::format("the database failed: {}", sqlite3_errmsg(m_connection.get()));
    // A quota or a limit on file size shows as a failed write.
    const int detail = sqlite3_extended_errcode(m_connection.get());
    if (code == SQLITE_FULL || detail == SQLITE_IOERR_WRITE || detail == SQLITE_IOERR_SHMSIZE) {
        throw StoreFull(message);
    }
    throw Error(ErrorKind::unavailable, message);
}

}  // namespace kernelpad::service::sqlite
