#include "launcher/service/store/migrations.hpp"

#include <array>

#include <fmt/core.h>

#include "common/base/error.hpp"

namespace kernelpad::service {
namespace {

// "kpad"
constexpr std::int64_t k_application_id = 0x6B706164;

// `record` holds the whole JobRecord as JSON; the columns beside it are there to be searched.
// Times are microseconds since 1970.
constexpr std::string_view k_version_1 = R"(
    CREATE TABLE jobs (
        sequence        INTEGER PRIMARY KEY AUTOINCREMENT,
        id              TEXT NOT NULL UNIQUE,
        page_token      TEXT NOT NULL UNIQUE,
        idempotency_key TEXT UNIQUE,
        fingerprint     TEXT,
        state           TEXT NOT NULL,
        verdict         TEXT,
        gpu             TEXT NOT NULL COLLATE NOCASE,
        user            TEXT NOT NULL,
        task            TEXT NOT NULL,
        expires_at      INTEGER,
        record          TEXT NOT NULL
    );
    CREATE INDEX jobs_by_state ON jobs (state);
    CREATE INDEX jobs_by_verdict ON jobs (verdict);
    CREATE INDEX jobs_by_gpu ON jobs (gpu);
    CREATE INDEX jobs_by_user ON jobs (user);
    CREATE INDEX jobs_by_task ON jobs (task);
    CREATE INDEX jobs_by_expiry ON jobs (expires_at);

    CREATE TABLE configs (job_id TEXT PRIMARY KEY REFERENCES jobs (id) ON DELETE CASCADE, config TEXT NOT NULL);
    CREATE TABLE results (
        job      INTEGER PRIMARY KEY REFERENCES jobs (sequence) ON DELETE CASCADE,
        for_page TEXT NOT NULL,
        whole    TEXT NOT NULL
    );
    CREATE TABLE announcements (job_id TEXT PRIMARY KEY REFERENCES jobs (id) ON DELETE CASCADE, message_id TEXT NOT NULL);
    CREATE TABLE shares (token TEXT PRIMARY KEY, bytes INTEGER NOT NULL, expires_at INTEGER NOT NULL);
)";

constexpr std::array k_migrations{k_version_1};

}  // namespace

std::span<const std::string_view> schema_migrations() {
    return k_migrations;
}

void migrate(sqlite::Database& database, std::span<const std::string_view> migrations) {
    const bool is_new = database.integer("SELECT count(*) FROM sqlite_master") == 0;
    if (!is_new && database.integer("PRAGMA application_id") != k_application_id) {
        throw bad_input("it is not kernelpad's database", "give --data a folder of its own");
    }
    const auto version = static_cast<std::size_t>(database.integer("PRAGMA user_version"));
    if (version > migrations.size()) {
        throw bad_input(
            fmt::format("its schema has version {}, and this kernelpad reads up to {}", version, migrations.size()),
            "upgrade kernelpad");
    }
    if (version == migrations.size()) {
        return;
    }
    database.transaction([&] {
        for (const std::string_view script : migrations.subspan(version)) {
            database.run_script(std::string(script));
        }
        database.run_script(
            fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}", k_application_id, migrations.size()));
    });
}

}  // namespace kernelpad::service
