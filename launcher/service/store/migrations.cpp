#include "launcher/service/store/migrations.hpp"

#include <array>

#include <fmt/core.h>

#include "common/job/result.hpp"
#include "launcher/service/store/file_urls.hpp"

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

// `bytes` counts against the user's quota. It is the size of the config while there is one, and then of the result.
// In this version, a result of more than 64 KiB is empty in `results` and is cut into the rows of `result_pieces`.
constexpr std::string_view k_version_2 = R"(
    CREATE TABLE tokens (
        id         TEXT PRIMARY KEY,
        hash       TEXT NOT NULL UNIQUE,
        user       TEXT NOT NULL,
        role       TEXT NOT NULL,
        created_at INTEGER NOT NULL
    );

    ALTER TABLE shares ADD COLUMN user TEXT NOT NULL DEFAULT '';
    CREATE INDEX shares_by_user ON shares (user);
    ALTER TABLE jobs ADD COLUMN bytes INTEGER NOT NULL DEFAULT 0;
    UPDATE jobs SET bytes = coalesce(
        (SELECT length(CAST(config AS BLOB)) FROM configs WHERE job_id = id),
        (SELECT length(CAST(whole AS BLOB)) + length(CAST(for_page AS BLOB)) FROM results WHERE job = sequence), 0);

    CREATE TABLE result_pieces (
        job         INTEGER NOT NULL REFERENCES jobs (sequence) ON DELETE CASCADE,
        is_for_page INTEGER NOT NULL,
        start       INTEGER NOT NULL,
        piece       BLOB NOT NULL,
        PRIMARY KEY (job, is_for_page, start)
    );
    WITH RECURSIVE
        two (second) AS (VALUES (0), (1)),
        texts (job, is_for_page, piece) AS (
            SELECT job, second, CAST(iif(second, for_page, whole) AS BLOB) FROM results, two),
        parts (job, is_for_page, start, piece) AS (
            SELECT job, is_for_page, 0, piece FROM texts WHERE length(piece) > 65536
            UNION ALL
            SELECT job, is_for_page, start + second * (length(piece) / 2),
                   iif(second, substr(piece, length(piece) / 2 + 1), substr(piece, 1, length(piece) / 2))
            FROM parts, two WHERE length(piece) > 65536)
    INSERT INTO result_pieces SELECT * FROM parts WHERE length(piece) <= 65536;
    UPDATE results SET whole = '' WHERE job IN (SELECT job FROM result_pieces WHERE NOT is_for_page);
    UPDATE results SET for_page = '' WHERE job IN (SELECT job FROM result_pieces WHERE is_for_page);
)";

// Every result is one value again, which the store reads in parts, and it gains the summary that the pages show.
// `cancel_requested` is written by itself, so that no other write of the record can take a cancellation back.
constexpr std::string_view k_version_3 = R"(
    UPDATE results SET
        whole = upgrade_result(iif(whole != '', whole, (
            SELECT group_concat(piece, '') FROM (
                SELECT piece FROM result_pieces WHERE job = results.job AND NOT is_for_page ORDER BY start)))),
        for_page = upgrade_result(iif(for_page != '', for_page, (
            SELECT group_concat(piece, '') FROM (
                SELECT piece FROM result_pieces WHERE job = results.job AND is_for_page ORDER BY start))));
    DROP TABLE result_pieces;
    UPDATE jobs SET record = json_set(record, '$.outcome', json_extract(whole, '$.summary.outcome'))
    FROM results WHERE job = sequence AND json_valid(whole);

    ALTER TABLE jobs ADD COLUMN cancel_requested INTEGER NOT NULL DEFAULT 0;
)";

// The results gain the newer keys of their summaries. Earlier runners named only their host.
// A row of `machine_runs` is a MachineRun, with its time in picoseconds.
constexpr std::string_view k_version_4 = R"(
    UPDATE results SET whole = upgrade_result(whole), for_page = upgrade_result(for_page);

    ALTER TABLE jobs ADD COLUMN machine TEXT NOT NULL DEFAULT '';
    UPDATE jobs SET machine = substr(
        coalesce(json_extract(whole, '$.machine.name'), json_extract(whole, '$.system.hostname'), ''), 1, 256)
    FROM results WHERE job = sequence AND json_valid(whole);
    UPDATE jobs SET record = json_set(record, '$.machine', machine) WHERE machine != '';
    CREATE INDEX jobs_by_machine ON jobs (machine);

    CREATE TABLE machine_runs (
        sequence     INTEGER PRIMARY KEY,
        job_id       TEXT NOT NULL,
        machine      TEXT NOT NULL,
        gpu          TEXT NOT NULL,
        device       TEXT NOT NULL,
        driver       TEXT NOT NULL,
        at           INTEGER NOT NULL,
        verdict      TEXT,
        baseline_key TEXT NOT NULL,
        reference_ps INTEGER NOT NULL
    );
    CREATE INDEX machine_runs_by_time ON machine_runs (at);

    CREATE TABLE deleted_jobs (page_token TEXT PRIMARY KEY, expires_at INTEGER);
    CREATE INDEX deleted_jobs_by_expiry ON deleted_jobs (expires_at);
    CREATE TABLE revoked_tokens (hash TEXT PRIMARY KEY);
)";

constexpr std::array k_migrations{k_version_1, k_version_2, k_version_3, k_version_4};

// Writes a stored result as this release would, with all that is derived from it.
std::string upgrade_result(std::string_view text) {
    try {
        Result result = result_from_json(parse_json(text, "a stored result"), "a stored result");
        remove_file_urls(result);
        return write_json(to_json(result));
    } catch (const Error&) {
        // The page of a private job has `null`. That, and anything else that is no result, stays as it is.
        return std::string(text);
    }
}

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
    database.define_function("upgrade_result", upgrade_result);
    database.transaction([&] {
        for (const std::string_view script : migrations.subspan(version)) {
            database.run_script(std::string(script));
        }
        database.run_script(
            fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}", k_application_id, migrations.size()));
    });
}

}  // namespace kernelpad::service
